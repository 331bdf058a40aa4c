// Package rediskit opens Redis clients and runs scripts on them, in the way that
// counting needs: with deadlines kept, and with no script ever sent twice.
package rediskit

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Script is Lua that answers with one string, never an empty one.
type Script struct {
	source string
	hash   string
}

// NewScript prepares source for Run.
func NewScript(source string) *Script {
	return &Script{source, redis.NewScript(source).Hash()}
}

// Call is one run of a script. Its keys must share a Cluster slot.
type Call struct {
	Keys []string
	Args []any

	Reply string
	Err   error
}

// once keeps go-redis from resending a command after a timeout or a broken
// connection, when it may already have run. Cluster redirects are still followed.
type once struct{ *redis.StringCmd }

func (once) NoRetry() bool { return true }

// migrationPause spaces the attempts on a Cluster slot that is moving.
const migrationPause = 5 * time.Millisecond

// IsMoving reports whether Redis refused a call because its keys are in a Cluster slot that is moving.
func IsMoving(err error) bool { return redis.HasErrorPrefix(err, "TRYAGAIN") }

// Run sends the calls in one round trip, and sets each one's Reply or Err.
// A call is sent again only if Redis has said that it did not run. A slot that is
// moving gets half of the time, so that the other calls' replies are not too late.
func (s *Script) Run(ctx context.Context, client redis.UniversalClient, calls ...*Call) {
	verb, script, began := "evalsha", s.hash, time.Now()
	deadline, bounded := ctx.Deadline()
	for len(calls) > 0 {
		send(ctx, client, verb, script, calls)
		var again []*Call
		pause := time.Duration(0)
		for _, call := range calls {
			switch {
			case call.Err == nil:
			case redis.HasErrorPrefix(call.Err, "NOSCRIPT"):
				verb, script, again = "eval", s.source, append(again, call)
			case IsMoving(call.Err) && (!bounded || time.Since(began) < time.Until(deadline)):
				pause, again = migrationPause, append(again, call)
			}
		}
		calls = again
		time.Sleep(pause)
	}
}

func send(ctx context.Context, client redis.UniversalClient, verb, script string, calls []*Call) {
	cmds := make([]redis.Cmder, len(calls))
	for i, call := range calls {
		args := make([]any, 0, 3+len(call.Keys)+len(call.Args))
		args = append(args, verb, script, len(call.Keys))
		for _, key := range call.Keys {
			args = append(args, key)
		}
		cmd := redis.NewStringCmd(ctx, append(args, call.Args...)...)
		cmd.SetFirstKeyPos(3)
		cmds[i] = once{cmd}
	}
	var err error
	if len(cmds) == 1 {
		err = client.Process(ctx, cmds[0])
	} else {
		pipe := client.Pipeline()
		_ = pipe.BatchProcess(ctx, cmds...) // only queues them
		_, err = pipe.Exec(ctx)
	}
	for i, call := range calls {
		call.Reply, call.Err = cmds[i].(once).Result()
		if call.Err == nil && call.Reply == "" {
			call.Err = err // go-redis can give up before it marks each command
		}
	}
}
