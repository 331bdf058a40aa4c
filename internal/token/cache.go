package token

import (
	"context"
	"crypto/sha256"
	"strings"
	"sync"
	"time"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/catalog"
)

const lookUpTimeout = 10 * time.Second

// Cache spares Postgres a look-up for each request. It holds only tokens that were found, and
// forgets them all when the catalog's version moves, as it does with a revocation.
type Cache struct {
	Store   Store
	Catalog *catalog.Catalog

	mu      sync.RWMutex
	version int64
	callers map[[sha256.Size]byte]auth.Caller
}

// Identify is an auth.LookUp.
func (c *Cache) Identify(ctx context.Context, secret string) (auth.Caller, error) {
	if !strings.HasPrefix(secret, Prefix) {
		return auth.Caller{}, nil
	}
	version, key := c.Catalog.Recent().Version, [sha256.Size]byte(hash(secret))
	c.mu.RLock()
	caller, known := c.callers[key]
	known = known && c.version == version
	c.mu.RUnlock()
	if known {
		return caller, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	caller, err := c.Store.Identify(ctx, secret)
	if caller.Role != 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.version != version || c.callers == nil {
			c.version, c.callers = version, map[[sha256.Size]byte]auth.Caller{}
		}
		c.callers[key] = caller
	}
	return caller, err
}
