package bench

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

// A baseline runs in a process of its own, as Weir does: this test binary, with this variable set.
const baselineVariable = "WEIR_BENCH_BASELINE"

// startBaseline returns the URL of a Gin server with no store, or given a database, of the Postgres-only design.
func startBaseline(b *testing.B, databaseURL string) string {
	addr := testenv.FreeAddr(b)
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), baselineVariable+"="+addr, "CUSTOM_DATABASE_URL="+databaseURL), os.Stderr
	_, err := cmd.StdinPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	testenv.Eventually(b, func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return "http://" + addr
}

type baselineUsage struct {
	Period   string    `json:"period"`
	Used     int64     `json:"used"`
	Limit    *int64    `json:"limit"`
	ResetsAt time.Time `json:"resetsAt"`
}

type baselineAnswer struct {
	Allowed bool   `json:"allowed"`
	Counted bool   `json:"counted"`
	Reason  string `json:"reason"`
	Usage   struct {
		Weekly baselineUsage `json:"weekly"`
		Yearly baselineUsage `json:"yearly"`
	} `json:"usage"`
}

func serveBaseline(addr string) {
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1)) // returns when the benchmark has gone
		os.Exit(0)
	}()
	var pool *pgxpool.Pool
	if url := os.Getenv("CUSTOM_DATABASE_URL"); url != "" {
		var err error
		if pool, err = postgres.Open(url, 32); err != nil {
			log.Fatal(err)
		}
	}
	today := limiter.DayOf(time.Now(), time.UTC)
	blank := baselineAnswer{Allowed: true, Counted: true, Reason: "ok"}
	blank.Usage.Weekly = baselineUsage{limiter.Weekly.Key(today), 1, new(int64(5000)), limiter.Weekly.Next(today).Date()}
	blank.Usage.Yearly = baselineUsage{limiter.Yearly.Key(today), 1, new(int64(5000)), limiter.Yearly.Next(today).Date()}

	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.POST("/v1/admit", func(c *gin.Context) {
		var run struct{ ProjectID, WorkflowID, Mode string }
		answer := blank
		err := c.ShouldBindJSON(&run)
		if err == nil && pool != nil {
			err = decideInPostgres(c.Request.Context(), pool, run.ProjectID, &answer)
		}
		if err != nil {
			c.String(http.StatusInternalServerError, "%v", err)
			return
		}
		c.JSON(http.StatusOK, &answer)
	})
	if pool != nil {
		routeIngressBaselines(engine, pool)
	}
	log.Fatal(engine.Run(addr))
}

// decideInPostgres reads the limits and counts, checks them, and adds to the counts: two statements.
func decideInPostgres(ctx context.Context, pool *pgxpool.Pool, project string, answer *baselineAnswer) error {
	week, year := &answer.Usage.Weekly, &answer.Usage.Yearly
	err := pool.QueryRow(ctx, `
		SELECT weekly_rate_limit, yearly_rate_limit,
		       coalesce((SELECT count FROM project_execution_usage WHERE project_id = $1 AND period_type = 'weekly' AND period_key = $2), 0),
		       coalesce((SELECT count FROM project_execution_usage WHERE project_id = $1 AND period_type = 'yearly' AND period_key = $3), 0)
		FROM project_rate_limit WHERE project_id = $1`, project, week.Period, year.Period).Scan(&week.Limit, &year.Limit, &week.Used, &year.Used)
	if err != nil || week.Used >= *week.Limit || year.Used >= *year.Limit {
		answer.Allowed, answer.Counted = false, false
		return err
	}
	_, err = pool.Exec(ctx, `
		INSERT INTO project_execution_usage AS u (project_id, period_type, period_key, count) VALUES ($1, 'weekly', $2, 1), ($1, 'yearly', $3, 1)
		ON CONFLICT (project_id, period_type, period_key) DO UPDATE SET count = u.count + 1, updated_at = now()`, project, week.Period, year.Period)
	return err
}
