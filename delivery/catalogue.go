package delivery

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryhook/ferry/internal/schema"
	"github.com/ferryhook/ferry/store"
)

// catalogue is this process's copy of the event types' schemas.
type catalogue struct {
	mu      sync.Mutex // one refresh at a time
	current atomic.Pointer[schemas]
}

type schemas struct {
	version   int64
	checkedAt time.Time
	byType    map[string]*schema.Schema
}

func (c *catalogue) load() *schemas {
	if current := c.current.Load(); current != nil {
		return current
	}
	return &schemas{}
}

func (c *catalogue) schema(eventType string) *schema.Schema { return c.load().byType[eventType] }

// reach brings the copy up to a version that the database is known to have.
func (c *catalogue) reach(ctx context.Context, db *store.Store, version int64) error {
	if c.load().version >= version {
		return nil
	}
	return c.refresh(ctx, db, time.Now())
}

// refresh makes the copy no older than since.
func (c *catalogue) refresh(ctx context.Context, db *store.Store, since time.Time) error {
	if c.load().checkedAt.After(since) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.load()
	if next.checkedAt.After(since) {
		return nil
	}
	next.checkedAt = time.Now()
	version, sources, err := db.Schemas(ctx, next.version)
	if err != nil {
		return err
	}
	if version != next.version {
		next.version, next.byType = version, make(map[string]*schema.Schema, len(sources))
		for name, source := range sources {
			if next.byType[name], err = schema.Compile(source); err != nil {
				return fmt.Errorf("the schema of %s: %w", name, err)
			}
		}
	}
	c.current.Store(&next)
	return nil
}

// CheckData returns a *ferry.InvalidError if data breaks the schema of its type.
// It goes by the catalogue as it was at most 100 ms ago, which Changed waits out.
func (e *Engine) CheckData(ctx context.Context, eventType string, data []byte) error {
	if err := e.catalogue.refresh(ctx, e.store, time.Now().Add(-freshFor)); err != nil {
		return err
	}
	if schema := e.catalogue.schema(eventType); schema != nil {
		return schema.Check(data)
	}
	return nil
}
