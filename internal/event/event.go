// Package event holds the words that the inbox shares (an event's id, its
// statuses and their reasons), and reads and prunes stored events.
package event

import (
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-limiter/weir/internal/problem"
)

// ID is a UUID. An event's is of version 7, so ids sort by arrival and stay unique across a restore.
type ID [16]byte

// ErrNotFound is also the answer about another tenant's event.
var ErrNotFound = problem.NotFound("Event")

// NewID returns the id of an event that arrives now.
func NewID() ID { return ID(uuid.Must(uuid.NewV7())) }

// NewSecret returns an ID that cannot be guessed.
func NewSecret() ID { return ID(uuid.New()) }

// ParseID returns ErrNotFound for what is not an id.
func ParseID(text string) (ID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return ID{}, ErrNotFound
	}
	return ID(id), nil
}

func (id ID) String() string { return uuid.UUID(id).String() }

// MarshalText writes the usual form.
func (id ID) MarshalText() ([]byte, error) { return uuid.UUID(id).MarshalText() }

// UnmarshalText reads the usual form.
func (id *ID) UnmarshalText(text []byte) error { return (*uuid.UUID)(id).UnmarshalText(text) }

// UUIDValue lets pgx send the bytes as they are.
func (id ID) UUIDValue() (pgtype.UUID, error) { return pgtype.UUID{Bytes: id, Valid: true}, nil }

// ScanUUID reads NULL as the zero ID.
func (id *ID) ScanUUID(value pgtype.UUID) error {
	*id = value.Bytes
	return nil
}

// The statuses. Failed, Unknown and Expired are the review queue. With Pending and Processing they are open; the rest are closed.
const (
	Pending    = "pending"
	Processing = "processing"
	Failed     = "failed"
	Unknown    = "unknown"
	Expired    = "expired"
	Completed  = "completed"
	Superseded = "superseded"
	Discarded  = "discarded"
)

// Statuses lists every status.
var Statuses = []string{Pending, Processing, Completed, Failed, Unknown, Expired, Superseded, Discarded}

// InReview reports whether a status waits for a person.
func InReview(status string) bool { return status == Failed || status == Unknown || status == Expired }

// What a pending event can wait for. ForTurn, ForRetry and ForOrder are also the lines that it is stored in.
const (
	ForTurn    = "turn"
	ForRetry   = "retry"
	ForOrder   = "order"
	ForPaused  = "paused"
	ForQuota   = "quota"
	ForRate    = "rate"
	ForBreaker = "breaker"
	ForRepair  = "repair"
)

// Waits lists what a pending event can wait for.
var Waits = []string{ForTurn, ForRetry, ForOrder, ForPaused, ForQuota, ForRate, ForBreaker, ForRepair}

// The reason codes, which say why an event has its status.
const (
	// Certainly not run.
	NoConnection  = "no_connection"
	NotFound      = "target_not_found"
	Busy          = "target_busy"
	StartingUp    = "target_starting"
	Unauthorized  = "target_unauthorized"
	Redirected    = "target_redirected"
	QuotaRejected = "quota_rejected"
	RetryAsked    = "retry_requested"
	NotSent       = "not_sent"
	Replayed      = "replayed"

	// Under way.
	Followed         = "running"
	AwaitingCallback = "awaiting_callback"
	Sleeping         = "execution_waiting"

	// Ended well.
	Delivered   = "delivered"
	Unconfirmed = "unconfirmed"
	Executed    = "execution_succeeded"
	Reported    = "reported"
	Resolved    = "resolved"

	// For review.
	Refused        = "target_refused"
	WorkflowFailed = "workflow_failed"
	ReportedFailed = "reported_failed"
	Canceled       = "execution_canceled"
	Crashed        = "execution_crashed"
	TimedOut       = "timeout"
	Dropped        = "connection_dropped"
	GatewayError   = "gateway_error"
	Interrupted    = "interrupted"
	LeaseExpired   = "lease_expired"
	NoCallback     = "no_callback"
	TooOld         = "max_age"
	SourceDeleted  = "source_deleted"
)

// MayHaveRun lists the reasons for which an attempt's outcome is unknown.
var MayHaveRun = []string{Crashed, TimedOut, Dropped, GatewayError, Interrupted, LeaseExpired, NoCallback}

const mayHaveRun = " Look for its execution in n8n: resolve the event if the work was done, and otherwise replay it with force."

var nextSteps = map[string]string{
	Refused:        "The target would not take this event. Fix the workflow or the source and replay it, or discard it.",
	RetryAsked:     "The workflow asked for more retries than target.maxRetries allows. Fix the cause, and replay the event.",
	WorkflowFailed: "The workflow ran and failed. See what its execution did in n8n, fix the cause, and replay the event.",
	ReportedFailed: "The workflow reported a failure. Read its result, fix the cause, and replay the event.",
	Canceled:       "The execution was stopped in n8n. See what it did, then replay or discard the event.",
	Crashed:        "n8n died during the execution." + mayHaveRun,
	TimedOut:       "The target did not answer within target.timeout." + mayHaveRun,
	Dropped:        "The connection broke after the event was sent." + mayHaveRun,
	GatewayError:   "A proxy before n8n gave up, perhaps after passing the event on." + mayHaveRun,
	Interrupted:    "Weir shut down before the target answered." + mayHaveRun,
	LeaseExpired:   "The replica that was delivering it went away." + mayHaveRun,
	NoCallback:     "The target took the event, and no report came within target.callbackTimeout." + mayHaveRun,
	TooOld:         "It waited longer than the source's maxAge. Replay it if it still matters, and otherwise discard it.",
	SourceDeleted:  "It arrived as its source was being deleted. Create the source again and replay it, or discard it.",
}

// Attempt is the evidence about one delivery. It is stored in parts, as they become known.
type Attempt struct {
	Attempt     int       `json:"attempt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	UpdatedAt   time.Time `json:"updatedAt,omitzero"`
	Reason      string    `json:"reason,omitempty"`
	HTTPStatus  int       `json:"httpStatus,omitempty"`
	Detail      string    `json:"detail,omitempty"`
	ExecutionID string    `json:"executionId,omitempty"`
}
