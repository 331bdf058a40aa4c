openapi: 3.0.3
info:
  title: Weir
  version: "1"
  description: Run quotas and a webhook inbox for a shared n8n.
security: [{bearer: []}]
paths:
  /healthz:
    get:
      summary: The process lives
      security: []
      responses:
        "200":
          description: Alive
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string}}}}}
  /readyz:
    get:
      summary: Whether this replica should get traffic
      security: []
      responses:
        "200": {$ref: "#/components/responses/Readiness"}
        "503": {$ref: "#/components/responses/Readiness"}
  /metrics:
    get:
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: Metrics, content: {text/plain: {schema: {type: string}}}}
  /openapi.json:
    get:
      summary: This document
      security: []
      responses:
        "200": {description: The document, content: {application/json: {schema: {type: object}}}}
  /ui-api/admin/status:
    get:
      summary: What `weir status` shows
      responses:
        "200":
          description: The report
          content:
            application/json:
              schema:
                type: object
                required: [healthy, version, stores, sections, problems]
                properties:
                  healthy: {type: boolean}
                  version: {type: string}
                  stores: {$ref: "#/components/schemas/Stores"}
                  problems: {type: array, items: {type: string}}
                  sections:
                    type: array
                    items:
                      type: object
                      required: [name, lines]
                      properties:
                        name: {type: string}
                        lines: {type: array, items: {type: string}}
                        data: {description: The same facts for programs}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/audit:
    get:
      summary: Who changed what, newest first
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: actor, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: target, in: query, description: "The id or name of what changed", schema: {type: string}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [data, pagination]
                properties:
                  pagination: {$ref: "#/components/schemas/Pagination"}
                  data:
                    type: array
                    items:
                      type: object
                      required: [id, at, actor, action, target, before, after]
                      properties:
                        id: {type: integer}
                        at: {type: string, format: date-time}
                        actor: {type: string}
                        action: {type: string}
                        target: {type: string}
                        before: {nullable: true}
                        after: {nullable: true}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  parameters:
    page: {name: page, in: query, schema: {type: integer, minimum: 1, default: 1}}
    pageSize: {name: pageSize, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 25}}
  responses:
    Error:
      description: >-
        400 bad input, with the field named; 401 no valid token; 403 a token of another role; 404 no such thing;
        409 a conflict with its state; 413 a body that is too large; 503 Postgres is away, with Retry-After
      content:
        application/json:
          schema:
            type: object
            required: [error]
            additionalProperties: false
            properties:
              error: {type: object, required: [message], properties: {message: {type: string}}}
    Readiness:
      description: 200 if ready, else 503
      content:
        application/json:
          schema:
            type: object
            required: [ready, state, stores]
            properties:
              ready: {type: boolean}
              state: {type: string, enum: [ready, starting, draining, no store answers]}
              stores: {$ref: "#/components/schemas/Stores"}
  schemas:
    Stores:
      type: object
      additionalProperties: {type: string, enum: [up, down]}
    Pagination:
      type: object
      required: [page, pageSize, totalItems, totalPages]
      additionalProperties: false
      properties:
        page: {type: integer}
        pageSize: {type: integer}
        totalItems: {type: integer}
        totalPages: {type: integer}
