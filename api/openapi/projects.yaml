paths:
  /ui-api/admin/projects:
    get:
      summary: Projects, with their limits and live counts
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
  /ui-api/admin/projects/{projectId}:
    parameters: [{$ref: "#/components/parameters/projectId"}]
    get:
      summary: One project
      responses:
        "200": {description: The project, content: {application/json: {schema: {$ref: "#/components/schemas/Project"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/projects/{projectId}/rate-limit:
    parameters: [{$ref: "#/components/parameters/projectId"}]
    put:
      summary: Replace a project's limits
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/LimitsChange"}]
              required: [weeklyRateLimit, yearlyRateLimit, lastAdminComment, stopBehavior]
      responses:
        "200": {$ref: "#/components/responses/RateLimit"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change some of a project's limits
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LimitsChange"}}}}
      responses:
        "200": {$ref: "#/components/responses/RateLimit"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Return a project to the default of its type
      responses:
        "200": {$ref: "#/components/responses/Removed"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/projects/{projectId}/tenant:
    parameters: [{$ref: "#/components/parameters/projectId"}]
    put:
      summary: Name a project's tenant
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [tenantId], properties: {tenantId: {type: string, nullable: true, minLength: 1, maxLength: 100}}}
      responses:
        "200":
          description: Stored
          content:
            application/json:
              schema:
                type: object
                required: [success, message, projectId, tenantId]
                properties: {success: {type: boolean}, message: {type: string}, projectId: {type: string}, tenantId: {type: string, nullable: true}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/projects/{projectId}/top-ups:
    parameters: [{$ref: "#/components/parameters/projectId"}]
    post:
      summary: Add runs to one period, and to each longer period that it overlaps
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [period, runs]
              properties:
                period: {type: string, example: 2027-W02}
                runs: {type: integer, minimum: 1}
                comment: {type: string, nullable: true, maxLength: 2000}
      responses:
        "201": {description: Stored, content: {application/json: {schema: {$ref: "#/components/schemas/TopUp"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      summary: A project's top-ups, newest first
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
                  data: {type: array, items: {$ref: "#/components/schemas/TopUp"}}
                  pagination: {$ref: "#/components/schemas/Pagination"}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/projects/{projectId}/top-ups/{id}:
    parameters: [{$ref: "#/components/parameters/projectId"}, {name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Take a top-up back
      responses:
        "200": {$ref: "#/components/responses/Removed"}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    projectId: {name: projectId, in: path, required: true, schema: {type: string, maxLength: 50}}
    projectSearch: {name: search, in: query, description: "A substring of the name or id, in any case", schema: {type: string, maxLength: 200}}
    projectState:
      {name: state, in: query, description: "blocked and over: a limit is used up, with a hard or a soft stop. on_course: at its pace so far, one will be",
       schema: {type: string, enum: [blocked, over, on_course, within, unlimited]}}
    projectSort: {name: sort, in: query, description: "share: the largest share of a limit used comes first", schema: {type: string, enum: [name, share], default: name}}
    projectType: {name: type, in: query, schema: {type: string, enum: [all, personal, team]}}
  responses:
    Projects:
      description: One page
      content:
        application/json:
          schema:
            type: object
            required: [data, pagination]
            additionalProperties: false
            properties:
              data: {type: array, items: {$ref: "#/components/schemas/Project"}}
              pagination: {$ref: "#/components/schemas/Pagination"}
              degraded: {$ref: "#/components/schemas/Degraded"}
              rankedAt: {type: string, format: date-time, description: "Among many projects, the time whose counts decided state and sort. The values shown are live"}
    RateLimit:
      description: Stored
      content:
        application/json:
          schema:
            type: object
            required: [success, message, applied, rateLimit]
            properties:
              success: {type: boolean}
              message: {type: string}
              applied: {$ref: "#/components/schemas/Applied"}
              rateLimit:
                allOf: [{$ref: "#/components/schemas/LimitsChange"}]
                required: [projectId, dailyRateLimit, weeklyRateLimit, monthlyRateLimit, yearlyRateLimit, lastAdminComment, stopBehavior, createdAt, updatedAt]
                properties:
                  projectId: {type: string}
                  createdAt: {type: string, format: date-time}
                  updatedAt: {type: string, format: date-time}
    Removed:
      description: Removed
      content:
        application/json:
          schema:
            type: object
            required: [success, message, applied]
            properties: {success: {type: boolean}, message: {type: string}, applied: {$ref: "#/components/schemas/Applied"}}
  schemas:
    Applied: {type: boolean, description: False if Redis was away. The flusher then follows up}
    Degraded: {type: boolean, description: "Present if a store did not answer, so that values may be old or missing"}
    Limits:
      type: object
      description: Null is no limit. In a request, what is left out stays as it is
      properties:
        dailyRateLimit: {type: integer, nullable: true, minimum: 0, maximum: 1000000}
        weeklyRateLimit: {type: integer, nullable: true, minimum: 0, maximum: 1000000}
        monthlyRateLimit: {type: integer, nullable: true, minimum: 0, maximum: 10000000}
        yearlyRateLimit: {type: integer, nullable: true, minimum: 0, maximum: 100000000}
        stopBehavior: {type: string, enum: [hard_stop, soft_stop]}
    LimitsChange:
      allOf: [{$ref: "#/components/schemas/Limits"}]
      properties:
        lastAdminComment: {type: string, nullable: true, maxLength: 2000}
    Project:
      type: object
      additionalProperties: false
      required: [projectId, projectName, projectType, tenantId, workflowCount, dailyRateLimit, weeklyRateLimit, monthlyRateLimit, yearlyRateLimit,
        stopBehavior, lastAdminComment, limitSource, dailyExecutionCount, weeklyExecutionCount, monthlyExecutionCount, yearlyExecutionCount,
        usage, projectedExhaustionAt]
      properties:
        projectId: {type: string}
        projectName: {type: string, description: "Its id, until a directory names it"}
        projectType: {type: string, nullable: true, enum: [personal, team, null]}
        tenantId: {type: string, nullable: true}
        workflowCount: {type: integer}
        dailyRateLimit: {type: integer, nullable: true}
        weeklyRateLimit: {type: integer, nullable: true}
        monthlyRateLimit: {type: integer, nullable: true}
        yearlyRateLimit: {type: integer, nullable: true}
        stopBehavior: {type: string, nullable: true, enum: [hard_stop, soft_stop, null]}
        lastAdminComment: {type: string, nullable: true}
        limitSource: {type: string, nullable: true, enum: [project, default, null]}
        dailyExecutionCount: {type: integer, format: int64}
        weeklyExecutionCount: {type: integer, format: int64}
        monthlyExecutionCount: {type: integer, format: int64}
        yearlyExecutionCount: {type: integer, format: int64}
        usage: {$ref: "#/components/schemas/Usages"}
        projectedExhaustionAt: {type: string, format: date-time, nullable: true, description: When a limit runs out at the pace so far}
        degraded: {$ref: "#/components/schemas/Degraded"}
    TopUp:
      type: object
      additionalProperties: false
      required: [id, projectId, period, runs, comment, createdBy, createdAt]
      properties:
        id: {type: string}
        projectId: {type: string}
        period: {type: string}
        runs: {type: integer}
        comment: {type: string, nullable: true}
        createdBy: {type: string}
        createdAt: {type: string, format: date-time}
        applied: {$ref: "#/components/schemas/Applied"}
