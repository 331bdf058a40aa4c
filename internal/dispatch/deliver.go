package dispatch

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

// inlineLimit is the size of the largest body that the source's target is sent. Others go by reference.
func inlineLimit(src *source.Source) int {
	if src.Target.Payload == source.Reference {
		return -1
	}
	return delivery.MaxInline
}

// deliver sends a claim, and hands its outcome to the next round.
func (d *Dispatcher) deliver(c *claim) {
	outcome := c.ended(d.send(c))
	d.mu.Lock()
	d.outcomes = append(d.outcomes, outcome)
	d.inFlight--
	d.mu.Unlock()
	d.Wake()
}

func (d *Dispatcher) send(c *claim) delivery.Result {
	if c.body == nil && c.size <= inlineLimit(c.Source) {
		ctx, cancel := context.WithTimeout(d.sending, grace/2)
		defer cancel()
		if err := d.opts.Pool.QueryRow(ctx, `SELECT body FROM weir_events WHERE id = $1`, c.ID).Scan(&c.body); err != nil {
			return delivery.Result{Status: event.Pending, Reason: event.NotSent, Detail: "its body could not be read from Postgres"}
		}
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(d.sending, min(c.Source.Target.Timeout.Value(), c.sendBy.Sub(began)))
	defer cancel()
	if c.Number == 1 {
		d.metrics.wait.WithLabelValues(c.Class).Observe(c.waited.Seconds())
	}
	result := d.sender.Send(ctx, &delivery.Delivery{
		Source: c.Source, ID: c.ID, Attempt: c.Number, SourceEventID: c.sourceEventID, Ticket: c.ticket(),
		Headers: c.headers, Query: c.query, Body: c.body, Cursor: c.cursor,
	})
	d.metrics.duration.Observe(time.Since(began).Seconds())
	return result
}
