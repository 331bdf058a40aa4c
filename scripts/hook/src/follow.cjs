// Follows a delivery from Weir's inbox through its execution, so that a workflow
// which answers before it runs still holds its slot, and its failure is seen.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { subscribe } = require('node:diagnostics_channel');
const { env, n8nVersion } = require('./n8n.cjs');
const { SECOND, describe, job, warn, within } = require('./plumbing.cjs');
const { call } = require('./weir.cjs');

/**
 * @typedef {import('node:http').ServerResponse} Response
 * @typedef {{ ticket: string, response?: Response }} Delivery It has its response until a run takes it.
 * @typedef {{ id?: string, settings?: Record<string, any> }} Workflow
 * @typedef {{ ticket: string, status: string } & Record<string, unknown>} Report
 */

const REPORTS_PER_CALL = 500;
const REPORTS_KEPT = 50000;

const [major, minor] = n8nVersion.split('.').map(Number);
/** Before 2.40, or with this setting, n8n calls the hook only once the run is under way. */
const calledLate = major < 2 || (major === 2 && minor < 40) || /^(true|1)$/i.test(env.N8N_PRE_EXECUTE_ERROR_CREATES_EXECUTION ?? '');

/** @type {AsyncLocalStorage<Delivery | undefined>} */
const deliveries = new AsyncLocalStorage();
/** The latest report for each ticket, until Weir has taken it. @type {Map<string, Report>} */
const reports = new Map();
let stopping = false;

function watchRequests() {
  subscribe('http.server.request.start', (/** @type {any} */ { request, response }) => {
    const ticket = request.headers['x-weir-ticket'];
    // A workflow that passed its headers on would have another one's run report for it.
    delete request.headers['x-weir-ticket'];
    const delivery = /^[\w-]{43}$/.test(ticket ?? '') ? { ticket, response } : undefined;
    if (delivery || deliveries.getStore()) deliveries.enterWith(delivery);
    if (delivery && calledLate && env.EXECUTIONS_MODE !== 'queue') expectRun(delivery, response);
  });
}

/** Tells Weir to wait, since n8n may answer before it calls the hook. @param {Delivery} delivery @param {Response} response */
function expectRun(delivery, response) {
  response.setHeader('x-weir-run', 'expected');
  response.once('finish', () => {
    if (!delivery.response || response.statusCode >= 300) return;
    setTimeout(() => delivery.response && note({ ticket: delivery.ticket, status: 'unseen' }), 30 * SECOND).unref();
  });
}

/** Sets or clears the ticket that n8n hands back after the run. @param {Workflow} workflow @param {string} [weirTicket] */
function stamp(workflow, weirTicket) {
  if (workflow.settings?.weirTicket === weirTicket) return;
  // An n8n that calls late keeps the object that it gave. The others share it between runs, and take a new one back.
  workflow.settings = Object.assign(calledLate ? workflow.settings ?? {} : { ...workflow.settings }, { weirTicket });
}

/**
 * Starts to follow a run, if a delivery caused it. Call it before anything is awaited: n8n may be about to answer.
 * @param {Workflow} workflow @param {string} mode
 * @returns {((projectId: string | undefined, rejected: boolean) => void) | undefined} Takes Weir's decision.
 */
function follow(workflow, mode) {
  // A request's context leaks into sub-workflows and timers, and a retry carries the old ticket.
  const delivery = mode === 'webhook' ? deliveries.getStore() : undefined;
  const response = delivery?.response;
  if (!delivery || !response) return void stamp(workflow);
  delivery.response = undefined;
  stamp(workflow, delivery.ticket);
  if (!response.headersSent) response.setHeader('x-weir-run', 'followed');
  return (projectId, rejected) => {
    if (rejected) stamp(workflow);
    if (response.headersSent) {
      if (rejected) note({ ticket: delivery.ticket, status: 'rejected', projectId, workflowId: workflow.id });
      return;
    }
    if (rejected) response.setHeader('x-weir-run', 'rejected');
    for (const [name, id] of Object.entries({ project: projectId, workflow: workflow.id })) {
      if (id && /^[ -~]+$/.test(id)) response.setHeader(`x-weir-${name}-id`, id);
    }
  };
}

/** @param {AbortSignal} signal */
async function sendReports(signal) {
  while (reports.size > 0) {
    const executions = [...reports.values()].slice(0, REPORTS_PER_CALL);
    await call('POST', '/v1/executions', { executions }, signal).catch((error) => {
      // Sending these again would only hold up the rest.
      if (error.status !== 400) throw error;
      warn('reports', `Weir refused some reports: ${describe(error)}`);
    });
    for (const report of executions) if (reports.get(report.ticket) === report) reports.delete(report.ticket);
  }
}

const reportSoon = job('Reporting executions', 2 * SECOND, () => within(15 * SECOND, sendReports).then(() => Infinity));

const reportNow = () => within(2 * SECOND, sendReports, { awaited: true })
  .catch((error) => warn('last reports', `Some executions were not reported: ${describe(error)}`));

/** @param {Report} report */
function note(report) {
  const idle = reports.size === 0;
  if (reports.size < REPORTS_KEPT) reports.set(report.ticket, report);
  // Otherwise a turn is running or due, and takes this one along.
  if (idle) reportSoon(0);
}

/** @param {any} run @param {Workflow | undefined} workflow @param {string} executionId */
async function postExecute(run, workflow, executionId) {
  const ticket = workflow?.settings?.weirTicket;
  if (typeof ticket !== 'string' || !run?.status) return;
  const node = [...String(run.data?.resultData?.lastNodeExecuted ?? '')].slice(0, 100).join('');
  note({ ticket, status: run.status, executionId: String(executionId), node, waitTill: run.waitTill });
  // n8n lets its runs finish after its stop hook, and then exits at once.
  if (stopping) await reportNow();
}

async function stopFollowing() {
  stopping = true;
  await reportNow();
}

module.exports = { follow, postExecute, stopFollowing, watchRequests };
