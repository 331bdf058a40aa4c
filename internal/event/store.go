package event

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// Event is a stored event, without its payload.
type Event struct {
	ID            ID      `json:"id"`
	Source        string  `json:"source"`
	TenantID      string  `json:"tenantId"`
	Class         string  `json:"class"`
	SourceEventID *string `json:"sourceEventId"`
	Type          *string `json:"type"`
	OrderKey      *string `json:"orderKey"`
	Version       *string `json:"version"`
	Size          int     `json:"size"`
	// Pruned says that the payload is gone.
	Pruned     bool   `json:"pruned"`
	Status     string `json:"status"`
	Reason     string `json:"reason,omitempty"`
	WaitingFor string `json:"waitingFor,omitempty"`
	// Confirmed is false if the event was completed on n8n's word that the workflow had started.
	Confirmed  *bool     `json:"confirmed,omitempty"`
	ReceivedAt time.Time `json:"receivedAt"`
	// DueAt is the time of a pending event's retry, or the end of a processing event's lease.
	DueAt   *time.Time `json:"dueAt"`
	EndedAt *time.Time `json:"endedAt"`
	// Attempt counts the deliveries, and Attempts holds the evidence of the latest ones.
	Attempt  int             `json:"attempt"`
	Attempts []Attempt       `json:"attempts"`
	Result   json.RawMessage `json:"result"`
	Cursor   json.RawMessage `json:"cursor"`
	Note     string          `json:"note,omitempty"`
	*Review
}

// Review is what an event has besides while it is in the review queue.
type Review struct {
	NextStep   string `json:"nextStep"`
	Owner      string `json:"owner"`
	AgeSeconds int64  `json:"ageSeconds"`
	Escalated  bool   `json:"escalated"`
}

// Holder says what holds back a source's events of a class: ForPaused, ForQuota and the like, or "".
type Holder func(source, class string) string

// Store reads events.
type Store struct {
	Pool    *pgxpool.Pool
	Catalog *catalog.Catalog
	// Holds looks at the dispatcher's state for the named sources.
	Holds func(ctx context.Context, sources []string) (Holder, error)
}

// Filter narrows a list or a decision. An empty field matches everything.
type Filter struct {
	// Status is one status or several with commas. "review" stands for the three of the review queue.
	Status   string `json:"status,omitempty"`
	Source   string `json:"source,omitempty"`
	TenantID string `json:"tenantId,omitempty"`
	// Q is an event's id, or a literal part, in any case, of its provider's id, its type or its order key.
	Q string `json:"q,omitempty"`
}

// Statuses returns the statuses that the filter names.
func (f Filter) Statuses() ([]string, error) {
	var statuses []string
	for status := range strings.SplitSeq(f.Status, ",") {
		switch status = strings.TrimSpace(status); {
		case status == "review":
			statuses = append(statuses, Failed, Unknown, Expired)
		case slices.Contains(Statuses, status):
			statuses = append(statuses, status)
		case status != "":
			return nil, source.OneOf("status", status, append([]string{"review"}, Statuses...)...)
		}
	}
	return statuses, nil
}

// Where returns the filter as a condition on weir_event_states s, with its arguments from $1 on.
// Run it unprepared, so that it is planned for its values.
func (f Filter) Where() (string, []any, error) {
	statuses, err := f.Statuses()
	if err = cmp.Or(err, problem.CheckText("source", f.Source, 200), problem.CheckText("tenantId", f.TenantID, 200), problem.CheckText("q", f.Q, 200)); err != nil {
		return "", nil, err
	}
	where, args := "true", []any{}
	and := func(condition string, value string) {
		if value != "" {
			args = append(args, value)
			where += " AND " + strings.ReplaceAll(condition, "?", "$"+strconv.Itoa(len(args)))
		}
	}
	if len(statuses) > 0 {
		where += " AND s.status IN ('" + strings.Join(statuses, "', '") + "')"
	}
	and("s.source = ?", f.Source)
	and("s.tenant_id = ?", f.TenantID)
	if id, err := ParseID(f.Q); err == nil {
		// Providers' ids are often UUIDs too.
		and(`s.id = ANY (ARRAY(SELECT id FROM weir_events WHERE source_event_id IN (?, upper(?))) || ?::text::uuid) `, id.String())
	} else {
		and(`EXISTS (SELECT FROM weir_events e WHERE e.id = s.id AND `+contains(f.Q)+`)`, f.Q)
	}
	return where, args, nil
}

// contains is the condition that weir_events e holds the text q, which is the argument ?.
func contains(q string) string {
	collation := `"C"` // it folds only ASCII, and much faster
	if strings.ContainsFunc(q, func(r rune) bool { return r > unicode.MaxASCII }) {
		collation = `"default"`
	}
	return `strpos(lower(concat_ws(E'\n', e.source_event_id, e.type, e.order_key) COLLATE ` + collation + `), lower(? COLLATE ` + collation + `)) > 0`
}

const selectSQL = `SELECT s.id, s.source, s.tenant_id, s.class, e.source_event_id, e.type, s.order_key, s.version::text, e.size, s.pruned,
	s.status, coalesce(s.reason, ''), s.line, s.received_at, s.started_at, s.due_at, s.ended_at, s.attempt, s.evidence,
	s.result, s.cursor, coalesce(s.note, ''), coalesce(s.owner, ''), s.escalated`

// Get returns one event.
func (s Store) Get(ctx context.Context, id ID) (Event, error) {
	events, err := s.query(ctx, selectSQL+` FROM weir_event_states s JOIN weir_events e USING (id) WHERE id = $1`, id)
	if err != nil || len(events) == 0 {
		return Event{}, cmp.Or(err, ErrNotFound)
	}
	return events[0], nil
}

// List returns one page of events, newest first.
func (s Store) List(ctx context.Context, f Filter, p page.Request) (page.List[Event], error) {
	where, args, err := f.Where()
	if err != nil {
		return page.List[Event]{}, err
	}
	args = append([]any{pgx.QueryExecModeExec}, args...)
	var total int
	if err := s.Pool.QueryRow(ctx, `SELECT count(*) FROM weir_event_states s WHERE `+where, args...).Scan(&total); err != nil {
		return page.List[Event]{}, fmt.Errorf("count events: %w", err)
	}
	if total <= p.Offset() {
		return page.Of[Event](p, nil, total), nil
	}
	events, err := s.query(ctx, fmt.Sprintf(`%s FROM (SELECT * FROM weir_event_states s WHERE %s ORDER BY id DESC LIMIT %d OFFSET %d) s
		JOIN weir_events e USING (id) ORDER BY id DESC`, selectSQL, where, min(p.Size, total-p.Offset()), p.Offset()), args...)
	return page.Of(p, events, total), err
}

func (s Store) query(ctx context.Context, sql string, args ...any) ([]Event, error) {
	rows, _ := s.Pool.Query(ctx, sql, args...)
	events, err := pgx.CollectRows(rows, scanEvent)
	if err != nil {
		return nil, fmt.Errorf("read events: %w", err)
	}
	snapshot, err := s.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	var waiting []string
	for i := range events {
		e := &events[i]
		if e.Review != nil {
			e.Owner = Owner(e.Owner, snapshot.Sources[e.Source], e.TenantID)
		}
		if e.Status == Pending {
			waiting = append(waiting, e.Source)
		}
	}
	if len(waiting) == 0 {
		return events, nil
	}
	holder, err := s.Holds(ctx, waiting)
	for i := range events {
		if e := &events[i]; e.Status == Pending && err == nil {
			e.WaitingFor = holder.explain(e.Source, e.Class, e.WaitingFor)
			if e.WaitingFor == ForRetry && e.Reason == QuotaRejected {
				e.WaitingFor = ForQuota
			}
		}
	}
	return events, err
}

// explain names what an event in a line waits for: a pause above all, then its key, then what holds its lane.
func (h Holder) explain(source, class, line string) string {
	hold := h(source, class)
	if hold == "" || line == ForOrder && hold != ForPaused {
		return line
	}
	return hold
}

// Owner names who answers for an event in review: whoever it was assigned to, else its source's owner, else its tenant.
func Owner(assigned string, src *source.Source, tenant string) string {
	if src != nil {
		return cmp.Or(assigned, src.Owner, tenant)
	}
	return cmp.Or(assigned, tenant)
}

// NextStep tells a person what to do about an event that is in review for a reason.
func NextStep(reason string) string { return nextSteps[reason] }

func scanEvent(row pgx.CollectableRow) (Event, error) {
	var e Event
	var review Review
	var line string
	var startedAt *time.Time
	var evidence []string
	err := row.Scan(&e.ID, &e.Source, &e.TenantID, &e.Class, &e.SourceEventID, &e.Type, &e.OrderKey, &e.Version, &e.Size, &e.Pruned,
		&e.Status, &e.Reason, &line, &e.ReceivedAt, &startedAt, &e.DueAt, &e.EndedAt, &e.Attempt, &evidence,
		(*[]byte)(&e.Result), (*[]byte)(&e.Cursor), &e.Note, &review.Owner, &review.Escalated)
	if err != nil {
		return e, err
	}
	switch {
	case e.Status == Pending:
		e.WaitingFor = line
	case e.Status == Completed:
		e.Confirmed = new(e.Reason != Unconfirmed)
	case InReview(e.Status):
		review.NextStep, review.AgeSeconds = NextStep(e.Reason), max(0, int64(time.Since(*e.EndedAt).Seconds()))
		e.Review = &review
	}
	e.Attempts, err = joinEvidence(evidence)
	if e.Attempt > 0 {
		if n := len(e.Attempts); n == 0 || e.Attempts[n-1].Attempt != e.Attempt {
			e.Attempts = append(e.Attempts, Attempt{Attempt: e.Attempt})
		}
		last := &e.Attempts[len(e.Attempts)-1]
		last.StartedAt = cmp.Or(last.StartedAt, *startedAt)
	}
	return e, err
}

// joinEvidence lays each later part about an attempt over the earlier ones.
func joinEvidence(parts []string) ([]Attempt, error) {
	attempts := []Attempt{}
	var errs []error
	for _, part := range parts {
		var next Attempt
		errs = append(errs, json.Unmarshal([]byte(part), &next))
		if last := len(attempts) - 1; last >= 0 && attempts[last].Attempt == next.Attempt {
			errs = append(errs, json.Unmarshal([]byte(part), &attempts[last]))
		} else {
			attempts = append(attempts, next)
		}
	}
	return attempts, errors.Join(errs...)
}
