// What the hook knows of the n8n process that loaded it.
'use strict';

const { createRequire } = require('node:module');

/** @typedef {{ dbCollections: { Workflow: { manager: any } } }} Context n8n's `this` in a hook. */

const { env } = process;
const instance = env.WEIR_INSTANCE?.trim() || 'default';
const enforcing = env.RATE_LIMIT_ENFORCEMENT_ENABLED !== 'false';
/** Undefined in a one-off command, such as `n8n execute`. */
const role = { start: 'main', webhook: 'webhook', worker: 'worker' }[process.argv[2] ?? 'start'];
/** db is n8n's TypeORM entity manager, once a hook has been called. @type {{ db: any, ready: boolean }} */
const n8n = { db: undefined, ready: false };

/** Loads one of n8n's own files. They are internal, so any may be missing. @param {string} path */
function fromN8n(path) {
  try {
    return createRequire(require.main?.filename ?? '')(path);
  } catch {
    return undefined;
  }
}

/** @type {string} */
const n8nVersion = fromN8n('../package.json')?.version ?? 'unknown';

/** @param {string} entity @param {Record<string, string>} columns Expressions, by the name to give them. */
function select(entity, columns) {
  const query = n8n.db.getRepository(entity).createQueryBuilder('t').select([]);
  for (const [name, expression] of Object.entries(columns)) query.addSelect(expression, name);
  return query;
}

module.exports = { enforcing, env, fromN8n, instance, n8n, n8nVersion, role, select };
