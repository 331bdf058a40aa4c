package limiter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/limiter"
)

func Example() {
	// A real program has a real Redis, and package persist's Store on Postgres.
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), ContextTimeoutEnabled: true})
	defer func() { _ = client.Close() }()
	store := &limiter.MemoryStore{}
	store.SetPolicy("billing", limiter.Policy{Limits: limiter.Limits{limiter.Weekly: 2}})

	l := limiter.New(limiter.Config{Redis: client, Store: store})
	defer l.Close()

	ctx := context.Background()
	for range 3 {
		d := l.Admit(ctx, limiter.Run{Project: "billing"})
		fmt.Println(d.Allowed, d.Reason, d.Usage(limiter.Weekly).Used)
	}
	fmt.Println(l.Flush(ctx, nil))
	// Output:
	// true ok 1
	// true ok 2
	// false limit_reached 2
	// 1 <nil>
}
