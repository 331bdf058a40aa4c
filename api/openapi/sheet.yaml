paths:
  /ui-api/admin/limits/export:
    get:
      summary: Every listed project's own limits, as CSV
      responses:
        "200": {description: The file, content: {text/csv: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/limits/import:
    post:
      summary: Set limits from CSV, all rows or none
      description: A 400 lists up to 100 bad lines in error.lines, each with its line and message.
      parameters: [{name: dryRun, in: query, description: Only report the changes, schema: {type: boolean, default: false}}]
      requestBody: {required: true, content: {text/csv: {schema: {type: string}}}}
      responses:
        "200":
          description: What changed, or would change
          content:
            application/json:
              schema:
                type: object
                required: [dryRun, changes, unchanged, ignoredColumns, applied]
                properties:
                  dryRun: {type: boolean}
                  unchanged: {type: integer}
                  ignoredColumns: {type: array, items: {type: string}}
                  applied: {$ref: "#/components/schemas/Applied"}
                  changes:
                    type: array
                    items:
                      type: object
                      required: [line, projectId, projectName, before, after]
                      properties:
                        line: {type: integer}
                        projectId: {type: string}
                        projectName: {type: string}
                        before: {$ref: "#/components/schemas/LimitsInForce"}
                        after: {$ref: "#/components/schemas/LimitsInForce"}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    LimitsInForce:
      allOf: [{$ref: "#/components/schemas/LimitsChange"}]
      required: [inherited]
      properties:
        inherited: {type: boolean, description: They are the default of the project's type}
