package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/status"
)

// Status is the inbox's section of the status report. It is empty until there is a source.
func (in *Inbox) Status(ctx context.Context) (status.Section, error) {
	snapshot, err := in.Catalog.Current(ctx)
	if err != nil || len(snapshot.Sources) == 0 {
		return status.Section{}, err
	}
	sources, err := in.show(ctx, snapshot, snapshot.Names())
	if err != nil {
		return status.Section{}, err
	}
	var s status.Section
	for _, src := range sources {
		line := fmt.Sprintf("source %s (%s): %s", src.Name, src.Status.State, src.Status.Advice)
		if src.Status.stuck() {
			s.Problems = append(s.Problems, line)
		} else if src.Status.Advice != "" {
			s.Lines = append(s.Lines, line)
		}
	}
	for _, control := range catalog.Sorted(snapshot.Controls) {
		if control.Mode != catalog.Active {
			s.Lines = append(s.Lines, fmt.Sprintf("%q is %s, by %q: %q", control.String(), control.Mode, control.UpdatedBy, control.Reason))
		}
	}
	backlog, err := in.Events.Backlog(ctx, "")
	if err != nil {
		return s, err
	}
	total := backlog.Total
	summary := fmt.Sprintf("sources: %d; events: %d waiting, %d processing, %d in review", len(sources), total.Pending, total.Processing, total.InReview())
	if total.OldestWaitingSeconds != nil {
		summary += fmt.Sprintf("; the oldest has waited %s", time.Duration(*total.OldestWaitingSeconds)*time.Second)
	}
	if total.Escalated > 0 {
		s.Problems = append(s.Problems, fmt.Sprintf("%d events have been in the review queue for too long; see `weir events --status review`", total.Escalated))
	}
	s.Lines, s.Data = append([]string{summary}, s.Lines...), total
	return s, nil
}

func (s SourceStatus) stuck() bool {
	return s.State == StateLocked || s.State == event.ForRepair || s.State == event.ForBreaker
}

// StuckSources returns the sources whose events do not flow because of a fault.
func (in *Inbox) StuckSources(ctx context.Context) ([]Source, error) {
	snapshot, err := in.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	sources, err := in.show(ctx, snapshot, snapshot.Names())
	return slices.DeleteFunc(sources, func(src Source) bool { return !src.Status.stuck() }), err
}
