paths:
  /ui-api/admin/sources:
    get:
      summary: Sources, by name
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: tenantId, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SourceList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/sources/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: One source, without its secrets
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Create or replace a source. Secrets and target headers that are left out are kept
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a source that has no open events
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/rekey:
    post:
      summary: Encrypt every secret with the newest key
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Rekeyed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/tokens:
    get:
      summary: Workflows' tokens
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: tenantId, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/TokenList"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Issue a token, which is shown only now
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
      responses:
        "201": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/tokens/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: One token, without its secret
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Revoke a token
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/dispatch/limits:
    get:
      summary: The limits that are set
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchLimitList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/dispatch/limits/{scopeType}/{scopeKey}:
    parameters: [{name: scopeType, in: path, required: true, schema: {type: string}}, {name: scopeKey, in: path, required: true, schema: {type: string}}]
    get:
      summary: A scope's limit
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchLimit"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set a scope's limit
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchLimit"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchLimit"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Return a scope's limit to the default
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/dispatch/controls:
    get:
      summary: The controls that are set
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchControlList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/dispatch/controls/{scopeType}/{scopeKey}:
    parameters: [{name: scopeType, in: path, required: true, schema: {type: string}}, {name: scopeKey, in: path, required: true, schema: {type: string}}]
    get:
      summary: A scope's mode
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchControl"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set a scope's mode
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchControl"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DispatchControl"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Return a scope's mode to the default
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/dispatch/backlog:
    get:
      summary: Open events and their ages, by class, tenant and source
      parameters:
        - {name: tenantId, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Backlog"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    Removed: {type: object, required: [success], properties: {success: {type: boolean}, message: {type: string}}}
    Class: {type: string, enum: [live, event, scheduled, bulk]}
    Selector: {type: object, nullable: true, description: A header or a JSON path, properties: {header: {type: string}, path: {type: string}}}
    Source:
      type: object
      required: [scheme, tenantId, target]
      properties:
        name: {type: string, readOnly: true}
        url: {type: string, readOnly: true, description: What to give the sender}
        scheme: {type: string, enum: [stripe, shopify, github, slack, standard, highlevel, retell, twilio, hmac, token]}
        secrets: {type: array, items: {type: string}, maxItems: 10, writeOnly: true}
        secretCount: {type: integer, readOnly: true}
        tenantId: {type: string, maxLength: 200}
        target:
          type: object
          required: [url]
          properties:
            url: {type: string}
            headers: {type: object, additionalProperties: {type: string}, writeOnly: true}
            timeout: {type: string, default: 60s}
            payload: {type: string, enum: [inline, reference], default: inline}
            completion: {type: string, enum: [response, callback], default: response}
            callbackTimeout: {type: string, default: 15m}
            idempotent: {type: boolean, default: false}
            maxRetries: {type: integer, minimum: 0, maximum: 1000, default: 10}
        targetHeaderNames: {type: array, items: {type: string}, readOnly: true}
        class: {$ref: "#/components/schemas/Class"}
        projectId: {type: string, nullable: true}
        provider: {type: string, nullable: true, description: Its events are released no faster than this provider's budget}
        providerCost: {type: integer, minimum: 1, maximum: 1000000, default: 1}
        eventId: {$ref: "#/components/schemas/Selector"}
        eventType: {$ref: "#/components/schemas/Selector"}
        orderBy: {$ref: "#/components/schemas/Selector"}
        versionBy: {$ref: "#/components/schemas/Selector"}
        eventTypes: {type: array, items: {type: string}, nullable: true}
        maxAge: {type: string, default: 192h}
        maxBytes: {type: integer, minimum: 1, maximum: 33554432, default: 16777216}
        hmac:
          type: object
          properties:
            header: {type: string, default: X-Signature}
            hash: {type: string, enum: [sha1, sha256, sha512], default: sha256}
            encoding: {type: string, enum: [hex, base64], default: hex}
            prefix: {type: string}
        locationId: {type: string, description: Required for the scheme highlevel}
        owner: {type: string}
        escalateAfter: {type: string, default: 1h}
        status:
          type: object
          readOnly: true
          required: [state, unconfirmed]
          properties:
            state: {type: string, enum: [ok, locked, draining, paused, repair, breaker, quota, rate]}
            advice: {type: string}
            reason: {type: string}
            since: {type: string, format: date-time}
            probeAt: {type: string, format: date-time}
            projectId: {type: string}
            unconfirmed: {type: boolean}
        createdAt: {type: string, format: date-time, readOnly: true}
        updatedAt: {type: string, format: date-time, readOnly: true}
    Rekeyed:
      type: object
      required: [moved, current, locked]
      properties: {moved: {type: integer}, current: {type: integer}, locked: {type: array, items: {type: string}}}
    Token:
      type: object
      required: [name, tenantId]
      properties:
        id: {type: string, readOnly: true}
        name: {type: string, maxLength: 200}
        tenantId: {type: string, maxLength: 200}
        token: {type: string, readOnly: true}
        createdAt: {type: string, format: date-time, readOnly: true}
    DispatchLimit:
      type: object
      properties:
        scopeType: {type: string, enum: [global, tenant, class, source], readOnly: true}
        scopeKey: {type: string, readOnly: true}
        maxActive: {type: integer, minimum: 1, maximum: 10000, nullable: true}
        reserved: {type: integer, minimum: 0, nullable: true, description: For a class}
    DispatchControl:
      type: object
      required: [mode]
      properties:
        scopeType: {type: string, enum: [global, tenant, class, source, provider], readOnly: true}
        scopeKey: {type: string, readOnly: true}
        mode: {type: string, enum: [active, paused, drain_only]}
        reason: {type: string, maxLength: 1000}
        updatedBy: {type: string, readOnly: true}
        updatedAt: {type: string, format: date-time, readOnly: true}
    EventTally:
      type: object
      required: [pending, processing, failed, unknown, expired, escalated, waitingFor, oldestWaitingSeconds, oldestOpenSeconds]
      properties:
        pending: {type: integer}
        processing: {type: integer}
        failed: {type: integer}
        unknown: {type: integer}
        expired: {type: integer}
        escalated: {type: integer}
        waitingFor: {type: object, additionalProperties: {type: integer}}
        oldestWaitingSeconds: {type: number, nullable: true}
        oldestOpenSeconds: {type: number, nullable: true}
    Backlog:
      type: object
      required: [total, classes, tenants, lanes, oldest]
      properties:
        total: {$ref: "#/components/schemas/EventTally"}
        classes: {type: object, additionalProperties: {$ref: "#/components/schemas/EventTally"}}
        tenants: {type: object, additionalProperties: {$ref: "#/components/schemas/EventTally"}}
        lanes: {type: array, description: "Each also has tenantId, class and source", items: {$ref: "#/components/schemas/EventTally"}}
        oldest: {nullable: true, description: The oldest event with no known outcome, allOf: [{$ref: "#/components/schemas/Event"}]}
    SourceList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Source"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
    TokenList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Token"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
    DispatchLimitList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/DispatchLimit"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
    DispatchControlList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/DispatchControl"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
