paths:
  /v1/heartbeat:
    post:
      summary: An n8n process says that its hook is loaded, and what it let through unchecked
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/ProcessIdentity"}]
              properties:
                sequence: {type: integer, description: Unchecked runs count only if it is higher than the last that came with any}
                unchecked:
                  type: array
                  maxItems: 10000
                  items:
                    type: object
                    required: [at, runs]
                    properties:
                      projectId: {type: string, nullable: true}
                      workflowId: {type: string}
                      mode: {type: string}
                      at: {type: string, format: date-time}
                      runs: {type: integer, minimum: 1}
      responses:
        "204": {description: Stored}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/processes:
    get:
      summary: The n8n processes that send heartbeats, or should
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
                  pagination: {$ref: "#/components/schemas/Pagination"}
                  data:
                    type: array
                    items:
                      allOf: [{$ref: "#/components/schemas/ProcessIdentity"}]
                      required: [state, uncheckedRuns, firstSeenAt, lastSeenAt]
                      properties:
                        state: {type: string, enum: [live, silent]}
                        uncheckedRuns: {type: integer, format: int64}
                        firstSeenAt: {type: string, format: date-time}
                        lastSeenAt: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/processes/{process}:
    parameters: [{name: process, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Forget a process that is gone for good, and the earlier ones of its instance and role
      responses:
        "204": {description: Forgotten}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    ProcessIdentity:
      type: object
      required: [process]
      properties:
        process: {type: string, maxLength: 255, description: An id that is new with every start}
        instance: {type: string, maxLength: 255, default: default}
        role: {type: string, maxLength: 255, example: worker}
        host: {type: string, maxLength: 255}
        n8nVersion: {type: string, maxLength: 255}
        hookVersion: {type: string, maxLength: 255}
        durableCursors: {type: boolean}
        enforcing: {type: boolean, default: true}
        stopping: {type: boolean}
