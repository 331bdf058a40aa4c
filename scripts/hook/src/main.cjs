// What n8n calls. `weir hook` prints this file and those beside it as one.
'use strict';

const { preExecute } = require('./decision.cjs');
const { onReady } = require('./directory.cjs');
const { heartbeat, onStop } = require('./heartbeat.cjs');
const { role } = require('./n8n.cjs');
const { describe } = require('./plumbing.cjs');
const { connect } = require('./weir.cjs');

try {
  connect();
  module.exports = { workflow: { preExecute: [preExecute] }, n8n: { ready: [onReady], stop: [onStop] } };
  if (role) heartbeat(0);
} catch (error) {
  console.error(`[weir] Rate limiting is off in this process: ${describe(error)}`);
}
