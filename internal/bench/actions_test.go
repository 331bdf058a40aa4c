package bench

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
)

const storedActions = 1_000_000

// fillActionsSQL stores a month of finished actions. Their keys are in no order, and mingle with the benchmark's.
const fillActionsSQL = `INSERT INTO weir_actions (id, created_at, changed_at, attempt, failures, asks, token, reported, tenant_id, key, action,
		status, reason, provider, event_id, target_key, owner, fingerprint, history, result, payload)
	SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7000' || left(hash, 16))::uuid, at, at, 1, 0, 0, hash::uuid, 'succeeded',
		'acme', 'order/' || left(hash, 16), 'create_order', 'succeeded', 'reported', 'shop', '', '', '', decode(hash || hash, 'hex'),
		'[{"at": "2027-01-04T12:00:00.000001Z", "attempt": 1, "status": "processing", "reason": "claimed"},
		  {"at": "2027-01-04T12:00:00.000002Z", "attempt": 1, "status": "succeeded", "reason": "reported"}]',
		'{"orderId":1042}', '{"sku":"A-17","quantity":2}'
	FROM generate_series(1, $1::integer) i, LATERAL (SELECT now() - interval '30 days' + i * interval '2 s' AS at, md5(i::text) AS hash) made`

// claimer claims a new action and completes it, through the HTTP API.
func claimer(in inbox) func() operation {
	token := in.workflowToken()
	var next atomic.Uint64
	return func() operation {
		var key uint64
		var claimToken []byte
		claim := poster(in.b, target{
			url: in.URL + "/v1/actions/claim", token: token, want: `"execute"`,
			body: func(b []byte, _ int) []byte {
				key = next.Add(1) * 0x9e3779b97f4a7c15
				return fmt.Appendf(b, `{"idempotencyKey":"order/%016x","action":"create_order","provider":"shop","payload":{"sku":"A-17","quantity":2}}`, key)
			},
			answer: func(body []byte) {
				_, rest, _ := bytes.Cut(body, []byte(`"claimToken":"`))
				claimToken, _, _ = bytes.Cut(rest, []byte(`"`))
			},
		})()
		complete := poster(in.b, target{
			url: in.URL + "/v1/actions/complete", token: token, want: `"succeeded"`,
			body: func(b []byte, _ int) []byte {
				return fmt.Appendf(b, `{"idempotencyKey":"order/%016x","claimToken":"%s","outcome":"succeeded","result":{"orderId":1042}}`, key, claimToken)
			},
		})()
		return func(i int) error {
			if err := claim(i); err != nil {
				return err
			}
			return complete(i)
		}
	}
}

// BenchmarkActions has 64 workflows claim and complete new actions, with fsync on.
func BenchmarkActions(b *testing.B) {
	empty, full := newInbox(b), newInbox(b)
	full.exec(fillActionsSQL, storedActions)
	full.exec(`VACUUM ANALYZE weir_actions`)
	full.exec(`CHECKPOINT`)
	r := compare(b,
		contender{name: "Claim and completion, empty table", caller: claimer(empty), after: func() { empty.exec(`TRUNCATE weir_actions`); empty.exec(`CHECKPOINT`) }},
		contender{name: "Claim and completion, 1,000,000 stored", caller: claimer(full), after: func() { full.exec(`CHECKPOINT`) }},
	)
	atLeast("1,000,000 stored / empty", r[1].rate/r[0].rate, 0.8)
}
