paths:
  /v1/providers/{provider}/take:
    parameters: [{$ref: "#/components/parameters/provider"}]
    post:
      summary: Spend from the token's tenant's budget, before a call to the provider
      requestBody:
        content: {application/json: {schema: {type: object, properties: {cost: {type: integer, minimum: 1, maximum: 1000000, default: 1}}}}}
      responses:
        "200":
          description: The decision. While Redis is away it is allowed, with the reason fail_open
          content:
            application/json:
              schema:
                type: object
                required: [allowed, retryAfterMs, reason]
                properties:
                  allowed: {type: boolean}
                  retryAfterMs: {type: integer, minimum: 0}
                  reason: {type: string, enum: [ok, rate, held, breaker, fail_open]}
        default: {$ref: "#/components/responses/Error"}
  /v1/providers/{provider}/report:
    parameters: [{$ref: "#/components/parameters/provider"}]
    post:
      summary: Say what the provider answered
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [status]
              properties:
                status: {type: integer, minimum: 100, maximum: 599}
                headers: {type: object, description: "Names in any case; values are strings, numbers or lists"}
      responses:
        "200":
          description: How things stand now
          content:
            application/json:
              schema:
                type: object
                required: [breaker, retryAfterMs]
                properties:
                  breaker: {$ref: "#/components/schemas/ProviderBreaker"}
                  retryAfterMs: {type: integer, description: How long the tenant is held}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers:
    get:
      summary: The providers that have a budget
      parameters: [{$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/pageSize"}]
      responses:
        "200": {$ref: "#/components/responses/Budgets"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}:
    parameters: [{$ref: "#/components/parameters/provider"}]
    get:
      summary: A provider's budget and breaker
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set the budget that each tenant has at a provider
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Remove a provider's budget and its overrides
      responses:
        "200": {$ref: "#/components/responses/BudgetRemoved"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}/release:
    parameters: [{$ref: "#/components/parameters/provider"}]
    post:
      summary: Close a provider's breaker
      responses:
        "204": {description: Closed}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}/tenants:
    get:
      summary: The tenants that have a budget of their own
      parameters: [{$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/pageSize"}]
      responses:
        "200": {$ref: "#/components/responses/Budgets"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}/tenants/{tenantId}:
    parameters: [{$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/budgetTenant"}]
    get:
      summary: A tenant's own budget
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Give a tenant a budget in place of the provider's
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Return a tenant to the provider's budget
      responses:
        "200": {$ref: "#/components/responses/BudgetRemoved"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}/tenants/{tenantId}/usage:
    parameters: [{$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/budgetTenant"}]
    get:
      summary: How much of its budget a tenant has used, with or without an override
      responses:
        "200":
          description: The usage
          content:
            application/json:
              schema:
                type: object
                required: [breaker, pacedForMs, heldForMs, limits]
                properties:
                  breaker: {$ref: "#/components/schemas/ProviderBreaker"}
                  pacedForMs: {type: integer}
                  heldForMs: {type: integer}
                  limits:
                    type: array
                    items: {allOf: [{$ref: "#/components/schemas/Rate"}, {type: object, required: [used], properties: {used: {type: integer}}}]}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/providers/{provider}/tenants/{tenantId}/release:
    parameters: [{$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/budgetTenant"}]
    post:
      summary: End the hold that the provider's answers put on a tenant
      responses:
        "204": {description: Ended}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    provider: {name: provider, in: path, required: true, schema: {type: string, maxLength: 100}}
    budgetTenant: {name: tenantId, in: path, required: true, schema: {type: string, maxLength: 200}}
  responses:
    Budget: {description: The budget, content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
    BudgetRemoved:
      description: Removed
      content: {application/json: {schema: {type: object, required: [success, message], properties: {success: {type: boolean}, message: {type: string}}}}}
    Budgets:
      description: One page
      content:
        application/json:
          schema:
            type: object
            required: [data, pagination]
            properties:
              data: {type: array, items: {$ref: "#/components/schemas/Budget"}}
              pagination: {$ref: "#/components/schemas/Pagination"}
  schemas:
    ProviderBreaker: {type: string, enum: [closed, open, unknown], readOnly: true, description: Unknown while Redis is away}
    Rate:
      type: object
      required: [requests, per]
      properties:
        requests: {type: integer, minimum: 1, maximum: 1000000000}
        per: {type: string, example: 10s, description: "The sliding window, from 100ms to 744h"}
        margin: {type: string, description: "How much longer a request counts. By default a twentieth of per, up to 2s"}
    Budget:
      type: object
      required: [limits]
      properties:
        provider: {type: string, readOnly: true}
        tenantId: {type: string, readOnly: true, description: Only in an override}
        limits: {type: array, minItems: 1, maxItems: 8, items: {$ref: "#/components/schemas/Rate"}}
        updatedAt: {type: string, format: date-time, readOnly: true}
        overrides: {type: integer, readOnly: true, description: The number of tenants with a budget of their own}
        breaker: {$ref: "#/components/schemas/ProviderBreaker"}
        pacedForMs: {type: integer, readOnly: true, description: "How long grants are still spread evenly, after Redis lost data"}
