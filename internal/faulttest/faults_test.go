package faulttest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

// A fault strikes a site under load, and returns once its cause is gone.
type fault struct {
	setup    setup
	promised promise
	strike   func(*ledger)
}

var faults = map[string]fault{
	"a replica is killed":              {setup{}, limitsKept, killReplica},
	"a replica is killed in mid-flush": {setup{}, limitsKept, killReplicaInFlush},
	"the replicas restart in turn":     {setup{}, limitsKept, restartInTurn},
	"flush and rehydrate are run":      {setup{}, undisturbed, runCommands},

	"Redis is killed":                   {setup{}, countsKept, killRedis},
	"Redis is killed under one replica": {setup{replicas: 1}, limitsKept, killRedis},
	"Redis is wiped":                    {setup{}, countsKept, wipeRedis},
	"Redis is wiped under one replica":  {setup{replicas: 1}, undisturbed, wipeRedis},
	"Redis restarts from a snapshot":    {setup{}, countsKept, restoreRedis},
	"Redis evicts":                      {setup{}, countsKept, evict},
	"Redis is out of memory":            {setup{}, limitsKept, exhaustMemory},
	"Redis is frozen":                   {setup{env: impatient}, limitsKept, freezeRedis},
	"Redis forgets the scripts":         {setup{}, undisturbed, flushScripts},
	"the way to Redis stalls":           {setup{env: impatient}, limitsKept, stallRedis},
	"replies from Redis are lost":       {setup{}, limitsKept, loseRedisReplies},

	"Postgres is killed":             {setup{ownPostgres: true}, undisturbed, killPostgres},
	"Postgres is frozen":             {setup{ownPostgres: true}, undisturbed, freezePostgres},
	"the way to Postgres stalls":     {setup{}, undisturbed, stallPostgres},
	"replies from Postgres are lost": {setup{}, undisturbed, losePostgresReplies},
}

func TestTheLedgerBalancesAfter(t *testing.T) {
	t.Parallel()
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newSite(t, f.setup).load()
			for range size.rounds {
				f.strike(l)
				l.await(&l.counted)
			}
			l.audit(f.promised)
		})
	}
}

func TestTheLedgerBalancesAfterAMixOfFaults(t *testing.T) {
	t.Parallel()
	l := newSite(t, setup{ownPostgres: true, env: impatient}).load()
	names := slices.Sorted(maps.Keys(faults))
	for range size.mixed {
		name := names[l.random.IntN(len(names))]
		t.Log(name)
		faults[name].strike(l)
		l.await(&l.counted)
		l.flushed() // Counts are promised to outlive one loss between flushes, not two.
	}
	l.audit(countsKept)
}

func (l *ledger) anyReplica() *testenv.Weir { return l.replicas[l.random.IntN(len(l.replicas))] }

func killReplica(l *ledger) {
	replica := l.anyReplica()
	replica.Kill()
	replica.Start()
}

// The flushes wait at a lock, with their counts sent and not committed.
func killReplicaInFlush(l *ledger) {
	l.pool.Reset()
	lock, err := l.pool.Begin(l.Context())
	must(l, err)
	defer func() { _ = lock.Rollback(l.Context()) }()
	_, err = lock.Exec(l.Context(), `LOCK weir_segments IN SHARE MODE`)
	must(l, err)
	until(l, "every replica is in a flush", func() bool {
		var waiting int
		must(l, l.pool.QueryRow(l.Context(), `
			SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting))
		return waiting >= len(l.replicas)
	})
	for _, replica := range l.replicas {
		replica.Kill()
	}
	must(l, lock.Rollback(l.Context()))
	for _, replica := range l.replicas {
		replica.Start()
	}
}

func restartInTurn(l *ledger) {
	for _, replica := range l.replicas {
		must(l, replica.Stop())
		replica.Start()
		l.await(&l.counted)
	}
}

func runCommands(l *ledger) {
	for _, args := range [][]string{{"flush"}, {"rehydrate"}, {"rehydrate", "--force"}, {"flush"}, {"migrate"}} {
		l.command(args...)
	}
}

func killRedis(l *ledger) {
	l.redis.Kill()
	l.await(&l.failedOpen)
	l.redis.Start()
}

func wipeRedis(l *ledger) {
	for range 3 {
		tell(l.T, l.redis, "flushall")
		l.await(&l.answers)
	}
}

// Of the runs after the snapshot, some are flushed and some only remembered.
func restoreRedis(l *ledger) {
	tell(l.T, l.redis, "save")
	l.flushed()
	l.await(&l.counted)
	killRedis(l)
}

// Another user of the server writes more than fits.
func evict(l *ledger) {
	tell(l.T, l.redis, "config", "set", "maxmemory-policy", "allkeys-random", "maxmemory", "4mb")
	ballast := make([]byte, 64<<10)
	want := l.metric(0, "weir_reloads_total") + 10
	until(l, "evicted records have been loaded again", func() bool {
		for range 50 {
			l.redis.Client.Set(l.Context(), fmt.Sprint("other:", l.random.Uint64()), ballast, 0)
		}
		return l.metric(0, "weir_reloads_total") >= want
	})
	tell(l.T, l.redis, "config", "set", "maxmemory-policy", "noeviction", "maxmemory", "0")
}

func exhaustMemory(l *ledger) {
	tell(l.T, l.redis, "config", "set", "maxmemory", "1")
	l.await(&l.failedOpen)
	tell(l.T, l.redis, "config", "set", "maxmemory", "0")
}

func freezeRedis(l *ledger) {
	l.redis.Freeze()
	l.await(&l.failedOpen)
	l.redis.Thaw()
}

func flushScripts(l *ledger) {
	for range 3 {
		tell(l.T, l.redis, "script", "flush")
		l.await(&l.answers)
	}
}

func stallRedis(l *ledger) {
	l.toRedis.Stall()
	l.await(&l.failedOpen)
	l.toRedis.Pass()
}

func (l *ledger) loseReplies(proxy *testenv.Proxy, to string, replies int) {
	for range replies {
		lost := proxy.Lost()
		proxy.LoseReplyTo(to)
		until(l, "a reply is lost", func() bool { return proxy.Lost() > lost })
	}
}

func loseRedisReplies(l *ledger) { l.loseReplies(l.toRedis, "evalsha", 20) }

// Only a save names the period types among its values.
func losePostgresReplies(l *ledger) { l.loseReplies(l.toPostgres, "\x00\x06yearly", 3) }

func killPostgres(l *ledger) {
	l.flushed()
	l.postgres.Kill()
	l.await(&l.counted)
	l.postgres.Start()
}

// Connections hang for good, as when a firewall forgets them.
func stallPostgres(l *ledger) {
	l.toPostgres.Stall()
	defer l.toPostgres.Pass()
	l.countWhileFlushesHang()
}

func (l *ledger) countWhileFlushesHang() {
	until(l, "a flush hangs", func() bool { return l.metric(0, "weir_flush_lag_seconds") > 3 })
	l.await(&l.counted)
}

func freezePostgres(l *ledger) {
	l.postgres.Freeze()
	defer l.postgres.Thaw()
	l.countWhileFlushesHang()
}
