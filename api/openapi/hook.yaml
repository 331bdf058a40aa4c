paths:
  /v1/admit:
    post:
      summary: Decide one run, and count it if it is allowed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
      responses:
        "200": {description: Allowed, content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        "429":
          description: A hard limit is reached
          headers:
            Retry-After: {required: true, description: Seconds until every breached period has reset, schema: {type: integer, minimum: 1}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/admit/batch:
    post:
      summary: Decide runs in order
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [runs], properties: {runs: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Run"}}}}
      responses:
        "200":
          description: A decision for each run
          content:
            application/json:
              schema: {type: object, required: [decisions], properties: {decisions: {type: array, items: {$ref: "#/components/schemas/Decision"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/directory:
    put:
      summary: Replace what is known of one n8n instance
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Directory"}}}}
      responses:
        "204": {description: Stored}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    Run:
      type: object
      properties:
        projectId: {type: string, nullable: true, maxLength: 50}
        projectType: {type: string, nullable: true, description: "personal or team; picks the default for a project that no directory has listed yet"}
        workflowId: {type: string, nullable: true, maxLength: 128}
        mode: {type: string, nullable: true, maxLength: 128}
        count: {type: boolean, nullable: true, default: true, description: False checks without counting}
        cost: {type: integer, nullable: true, minimum: 1, maximum: 1000000, default: 1}
        requestId: {type: string, nullable: true, maxLength: 128, description: Counted once per project within 10 seconds}
    Decision:
      type: object
      required: [allowed, counted, reason]
      additionalProperties: false
      properties:
        allowed: {type: boolean}
        counted: {type: boolean}
        reason: {type: string, enum: [ok, limit_reached, soft_limit, duplicate, exempt, no_project, disabled, fail_open]}
        message: {type: string, description: Names the shortest breached period}
        usage: {$ref: "#/components/schemas/Usages"}
    Usages:
      type: object
      required: [weekly, yearly]
      additionalProperties: false
      properties:
        daily: {$ref: "#/components/schemas/Usage"}
        weekly: {$ref: "#/components/schemas/Usage"}
        monthly: {$ref: "#/components/schemas/Usage"}
        yearly: {$ref: "#/components/schemas/Usage"}
    Usage:
      type: object
      required: [period, used, limit, resetsAt]
      additionalProperties: false
      properties:
        period: {type: string, example: 2027-W01}
        used: {type: integer, format: int64}
        limit: {type: integer, format: int64, nullable: true, description: With top-ups}
        resetsAt: {type: string, format: date-time}
    Directory:
      type: object
      required: [projects]
      properties:
        instance: {type: string, maxLength: 100, default: default}
        projects:
          type: array
          maxItems: 2000000
          items:
            type: object
            required: [id]
            properties:
              id: {type: string, maxLength: 50}
              name: {type: string, maxLength: 1000}
              type: {type: string, enum: [personal, team]}
              workflowCount: {type: integer, minimum: 0}
        workflows:
          type: array
          description: Names for history
          items:
            type: object
            required: [id]
            properties: {id: {type: string, maxLength: 128}, name: {type: string, maxLength: 1000}, projectId: {type: string, maxLength: 50}}
        users:
          type: array
          description: Who may sign in. Left out, they stay as they are
          items:
            type: object
            required: [email]
            properties:
              email: {type: string, maxLength: 320}
              role: {type: string, example: "global:member"}
              disabled: {type: boolean}
              projectIds: {type: array, items: {type: string, maxLength: 50}}
