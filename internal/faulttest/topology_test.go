package faulttest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

func portOf(server *testenv.Redis) string {
	_, port, _ := net.SplitHostPort(server.Addr)
	return port
}

func tell(t *testing.T, server *testenv.Redis, args ...any) {
	t.Helper()
	must(t, server.Client.Do(t.Context(), args...).Err())
}

func reports(t *testing.T, server *testenv.Redis, text string, command ...any) bool {
	reply, _ := server.Client.Do(t.Context(), command...).Text()
	return strings.Contains(reply, text)
}

// cutOff ends replication, so that a standby is promoted with old data.
func cutOff(t *testing.T, standby, master *testenv.Redis) {
	tell(t, standby, "config", "set", "masteruser", "nobody", "masterauth", "wrong")
	tell(t, master, "client", "kill", "type", "replica")
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	args := append(aclUser(t), "--repl-diskless-sync-delay", "0")
	master := testenv.NewRedis(t, args...)
	standby := testenv.NewRedis(t, append(args, "--replicaof", "127.0.0.1", portOf(master))...)
	var sentinels []*testenv.Redis
	for range 3 {
		config := filepath.Join(t.TempDir(), "sentinel.conf")
		must(t, os.WriteFile(config, fmt.Appendf(nil,
			"sentinel monitor m 127.0.0.1 %s 2\nsentinel down-after-milliseconds m 3000\nsentinel failover-timeout m 3000\n", portOf(master)), 0o600))
		until(t, "the standby is in step", func() bool { return reports(t, standby, "master_link_status:up", "info", "replication") })
		sentinels = append(sentinels, testenv.NewSentinel(t, config))
	}
	l := newSite(t, setup{env: impatient, redisURL: fmt.Sprintf("redis+sentinel://%s?master_name=m&addr=%s&addr=%s&username=weir&password=%s",
		sentinels[0].Addr, sentinels[1].Addr, sentinels[2].Addr, aclPassword)}).load()
	for _, sentinel := range sentinels {
		until(t, "the sentinels know each other", func() bool {
			peers, _ := sentinel.Client.Do(t.Context(), "sentinel", "sentinels", "m").Slice()
			return len(peers) == 2
		})
	}
	if reports(t, standby, "role:master", "info", "replication") { // A busy machine can cause a failover too.
		master, standby = standby, master
	}
	cutOff(t, standby, master)
	l.await(&l.counted)
	master.Kill()
	until(t, "the standby is promoted", func() bool { return reports(t, standby, "role:master", "info", "replication") })
	l.await(&l.counted)
	master.Start()
	l.await(&l.counted)
	l.audit(countsKept)
}

// cluster is three masters, each with a third of the slots.
type cluster struct {
	*testing.T
	nodes []*testenv.Redis
}

const slots = 16384

func newCluster(t *testing.T) cluster {
	c := cluster{T: t}
	for i := range 3 {
		node := c.join()
		tell(t, node, "cluster", "addslotsrange", i*slots/3, (i+1)*slots/3-1)
		c.nodes = append(c.nodes, node)
	}
	for _, node := range c.nodes {
		until(t, "the cluster has formed", func() bool {
			return reports(t, node, fmt.Sprint("cluster_state:ok\r\ncluster_slots_assigned:", slots), "cluster", "info")
		})
	}
	return c
}

func (c cluster) join() *testenv.Redis {
	node := testenv.NewRedis(c, append(aclUser(c.T),
		"--cluster-enabled", "yes", "--cluster-require-full-coverage", "no", "--repl-diskless-sync-delay", "0")...)
	tell(c.T, node, "cluster", "set-config-epoch", len(c.nodes)+1)
	for _, other := range c.nodes {
		tell(c.T, node, "cluster", "meet", "127.0.0.1", portOf(other), other.Client.ConfigGet(c.Context(), "cluster-port").Val()["cluster-port"])
	}
	return node
}

func (c cluster) url() string {
	return fmt.Sprintf("redis+cluster://weir:%s@%s?addr=%s", aclPassword, c.nodes[0].Addr, c.nodes[1].Addr)
}

// find returns the node that holds a project's record, and the record's key.
func (c cluster) find(project string) (node int, key string) {
	for i, node := range c.nodes {
		if keys := node.Client.Keys(c.Context(), "weir:*:p:"+project).Val(); len(keys) == 1 {
			return i, keys[0]
		}
	}
	c.Fatalf("no node holds %s", project)
	return 0, ""
}

// migrate moves a project's slot to the next node, as redis-cli does. It calls midway with only that record moved.
func (c cluster) migrate(project string, midway func()) {
	at, key := c.find(project)
	from, to := c.nodes[at], c.nodes[(at+1)%3]
	id := func(node *testenv.Redis) any { return node.Client.Do(c.Context(), "cluster", "myid").Val() }
	slot := int(from.Client.ClusterKeySlot(c.Context(), key).Val())
	tell(c.T, to, "cluster", "setslot", slot, "importing", id(from))
	tell(c.T, from, "cluster", "setslot", slot, "migrating", id(to))
	move := func(key string) { tell(c.T, from, "migrate", "127.0.0.1", portOf(to), key, 0, 30000) }
	move(key)
	midway()
	for keys := []string{key}; len(keys) > 0; {
		keys = from.Client.ClusterGetKeysInSlot(c.Context(), slot, 100).Val()
		for _, key := range keys {
			move(key)
		}
	}
	for _, node := range []*testenv.Redis{to, from, c.nodes[(at+2)%3]} {
		tell(c.T, node, "cluster", "setslot", slot, "node", id(to))
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	// Each site has a database of its own, so it starts on an empty cluster.
	start := func(t *testing.T, with setup) *site {
		c.T, with.redisURL = t, c.url()
		for _, node := range c.nodes {
			tell(t, node, "flushall")
		}
		return newSite(t, with)
	}
	t.Run("braces in a project id do not split its keys", func(t *testing.T) {
		s := start(t, setup{replicas: 1})
		for _, project := range []string{"}x", "{a}", "{}", "a b*"} {
			s.limit(project, weekly(1))
			equal(t, "the first run of "+project, s.ask(0, run{Project: project, Request: "{r}"}).Reason, limiter.OK)
			s.expect(0, project, 1, limiter.LimitReached)
		}
	})
	t.Run("slots move under load", func(t *testing.T) {
		l := start(t, setup{}).load()
		for range size.rounds {
			for _, project := range []string{"free-0", "weekly", "monthly-topped-up", "personal"} {
				l.check(0, project)
				c.migrate(project, func() {})
				l.await(&l.counted)
			}
		}
		l.command("rehydrate", "--force")
		l.audit(undisturbed)
		for _, node := range c.nodes {
			equal(t, node.Addr+" has a share of the records", node.Client.DBSize(t.Context()).Val() > 0, true)
			nothingRefused(t, node)
		}
	})
	t.Run("a move that is stuck holds up no other slot", func(t *testing.T) {
		l := start(t, setup{env: impatient}).load()
		l.check(0, "free-0")
		c.migrate("free-0", func() {
			until(t, "a run in the moving slot fails open", func() bool { return l.failedOpen.Load() > 0 })
			before := l.waited()
			for range 4 {
				l.await(&l.counted)
			}
			if waited := l.waited() - before; waited > float64(size.answers/4) {
				t.Errorf("%.0f requests were held up", waited)
			}
		})
		l.await(&l.counted)
		l.audit(limitsKept)
	})
	t.Run("a node is killed, and the others go on", func(t *testing.T) {
		l := start(t, setup{env: impatient}).load()
		l.check(0, "free-0")
		at, _ := c.find("free-0")
		c.nodes[at].Kill()
		l.await(&l.failedOpen)
		l.await(&l.counted)
		for i := range l.replicas {
			equal(t, "weir_store_up", l.metric(i, `weir_store_up{store="redis"}`), 0)
		}
		c.nodes[at].Start()
		l.await(&l.counted)
		l.audit(countsKept)
	})
	t.Run("a node's standby takes over", func(t *testing.T) {
		l := start(t, setup{env: impatient}).load()
		l.check(0, "free-0")
		at, _ := c.find("free-0")
		standby, id := c.join(), c.nodes[at].Client.Do(t.Context(), "cluster", "myid").Val()
		until(t, "the standby knows its master", func() bool { return standby.Client.Do(t.Context(), "cluster", "replicate", id).Err() == nil })
		until(t, "the standby is in step", func() bool { return reports(t, standby, "master_link_status:up", "info", "replication") })
		cutOff(t, standby, c.nodes[at])
		l.await(&l.counted)
		c.nodes[at].Kill()
		tell(t, standby, "cluster", "failover", "takeover")
		l.await(&l.counted)
		l.audit(countsKept)
	})
}

// nothingRefused checks that the ACL user needed no command beyond its list. Clients announce themselves, unasked.
func nothingRefused(t *testing.T, server *testenv.Redis) {
	t.Helper()
	refusals, err := server.Client.ACLLog(t.Context(), 100).Result()
	must(t, err)
	for _, refusal := range slices.DeleteFunc(refusals, func(e *redis.ACLLogEntry) bool { return e.Object == "client|setinfo" }) {
		t.Errorf("Redis refused %s (%s) to %s", refusal.Object, refusal.Reason, refusal.Username)
	}
}
