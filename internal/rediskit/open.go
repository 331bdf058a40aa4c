package rediskit

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// dialTimeout includes the TLS handshake. No decision waits for it, since each has a deadline of its own.
const dialTimeout = 5 * time.Second

// Open returns a client for a redis://, redis+sentinel:// or redis+cluster:// URL,
// or a rediss form of one. It does not connect. Its errors never repeat the URL,
// which may hold a password.
func Open(rawURL string) (redis.UniversalClient, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, errors.New("is not a URL")
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	if scheme != "redis" && scheme != "rediss" {
		return nil, errScheme
	}
	u.Scheme = scheme
	switch topology {
	case "":
		return openServer(u)
	case "sentinel":
		return openSentinel(u)
	case "cluster":
		return openCluster(u)
	}
	return nil, errScheme
}

// Ping reports whether the server answers, or in a Cluster, every master.
func Ping(ctx context.Context, client redis.UniversalClient) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return master.Ping(ctx).Err() })
	}
	return client.Ping(ctx).Err()
}

var errScheme = errors.New("must start with redis://, redis+sentinel:// or redis+cluster://, or a rediss form of one")

// In all three, deadlines come from the caller's context, and a dead server is reported at once.
// RESP2 spares each call a look for pushed messages.

func openServer(u *url.URL) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	o.Protocol, o.ContextTimeoutEnabled, o.DialerRetries, o.DialTimeout, o.MaxRetries = 2, true, 1, dialTimeout, -1
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(o), nil
}

func openSentinel(u *url.URL) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, err
	}
	if o.MasterName == "" {
		return nil, errors.New("needs ?master_name=")
	}
	o.Protocol, o.ContextTimeoutEnabled, o.DialerRetries, o.DialTimeout, o.MaxRetries = 2, true, 1, dialTimeout, -1
	return redis.NewFailoverClient(o), nil
}

func openCluster(u *url.URL) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, err
	}
	o.Protocol, o.ContextTimeoutEnabled, o.DialerRetries, o.DialTimeout = 2, true, 1, dialTimeout
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClusterClient(o), nil
}
