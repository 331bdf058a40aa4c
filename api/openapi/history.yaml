paths:
  /ui-api/admin/projects/{projectId}/usage: &usage
    parameters: [{$ref: "#/components/parameters/projectId"}]
    get:
      summary: What became of a project's runs in each period, oldest first
      parameters:
        - {name: period, in: query, schema: {type: string, enum: [daily, weekly, monthly, yearly], default: daily}}
        - {$ref: "#/components/parameters/historyFrom"}
        - {$ref: "#/components/parameters/historyTo"}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
      responses:
        "200":
          description: Up to 1,000 periods
          content:
            text/csv: {schema: {type: string}}
            application/json: &periods
              schema:
                type: object
                required: [data]
                properties:
                  data:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [period, used, rejected, failedOpen]
                      properties:
                        period: {type: string}
                        used: {type: integer, format: int64}
                        rejected: {type: integer, format: int64}
                        failedOpen: {type: integer, format: int64, description: Runs that went ahead unchecked}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/usage:
    get:
      summary: What became of all projects' runs on each day, oldest first, as of the last flush
      parameters:
        - {$ref: "#/components/parameters/historyFrom"}
        - {$ref: "#/components/parameters/historyTo"}
      responses:
        "200": {description: "Up to 1,000 days", content: {application/json: *periods}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/projects/{projectId}/workflows: &workflows
    parameters: [{$ref: "#/components/parameters/projectId"}]
    get:
      summary: A project's runs and rejections by workflow, the busiest first
      parameters:
        - {$ref: "#/components/parameters/historyFrom"}
        - {$ref: "#/components/parameters/historyTo"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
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
                      additionalProperties: false
                      required: [workflowId, workflowName, runs, rejected, failedOpen]
                      properties:
                        workflowId: {type: string, nullable: true}
                        workflowName: {type: string, nullable: true}
                        runs: {type: integer, format: int64}
                        rejected: {type: integer, format: int64}
                        failedOpen: {type: integer, format: int64}
        default: {$ref: "#/components/responses/Error"}
  # The same for a person who signed in, of the projects that they belong to in n8n.
  /ui-api/projects/{projectId}/usage: *usage
  /ui-api/projects/{projectId}/workflows: *workflows
  /ui-api/projects:
    get:
      summary: The projects of the person who signed in, without admins' comments
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {$ref: "#/components/parameters/projectSearch"}
        - {$ref: "#/components/parameters/projectType"}
        - {$ref: "#/components/parameters/projectState"}
        - {$ref: "#/components/parameters/projectSort"}
      responses:
        "200": {$ref: "#/components/responses/Projects"}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    historyFrom: {name: from, in: query, description: "Any period, such as 2027-01-04 or 2027-W01. By default the range holds 30 periods", schema: {type: string}}
    historyTo: {name: to, in: query, description: "Any period, included. By default today", schema: {type: string}}
