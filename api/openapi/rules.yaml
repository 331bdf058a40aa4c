paths:
  /ui-api/admin/defaults:
    get:
      summary: The limits of projects that have none of their own
      responses:
        "200": {$ref: "#/components/responses/Defaults"}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Change the defaults. A type that is left out stays as it is, and null removes one
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Defaults"}}}}
      responses:
        "200": {$ref: "#/components/responses/Defaults"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/enforcement:
    get:
      summary: How far limits are enforced
      responses:
        "200": {$ref: "#/components/responses/Enforcement"}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Enforce, treat every stop as soft, or neither enforce nor count
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Enforcement"}}}}
      responses:
        "200": {$ref: "#/components/responses/Enforcement"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/protected-workflows:
    get:
      summary: The workflows that are counted but never blocked
      parameters: [{$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/pageSize"}]
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [data, pagination]
                properties:
                  data: {type: array, items: {type: object, required: [workflowId], properties: {workflowId: {type: string}}}}
                  pagination: {$ref: "#/components/schemas/Pagination"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/protected-workflows/{workflowId}:
    parameters: [{name: workflowId, in: path, required: true, schema: {type: string, maxLength: 128}}]
    put:
      summary: Protect a workflow
      responses:
        "200": {$ref: "#/components/responses/Protection"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: End a workflow's protection
      responses:
        "200": {$ref: "#/components/responses/Protection"}
        default: {$ref: "#/components/responses/Error"}
components:
  responses:
    Defaults: {description: The defaults, content: {application/json: {schema: {$ref: "#/components/schemas/Defaults"}}}}
    Enforcement: {description: The stored mode, content: {application/json: {schema: {$ref: "#/components/schemas/Enforcement"}}}}
    Protection:
      description: Stored
      content:
        application/json:
          schema: {type: object, required: [workflowId, protected], properties: {workflowId: {type: string}, protected: {type: boolean}}}
  schemas:
    Defaults:
      type: object
      properties:
        personal: {nullable: true, allOf: [{$ref: "#/components/schemas/Limits"}]}
        team: {nullable: true, allOf: [{$ref: "#/components/schemas/Limits"}]}
    Enforcement:
      type: object
      required: [mode]
      properties:
        mode: {type: string, enum: [enforce, monitor, "off"]}
        disabledByEnvironment: {type: boolean, readOnly: true, description: RATE_LIMIT_ENFORCEMENT_ENABLED has turned this replica off whatever the mode}
