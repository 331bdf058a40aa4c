package heartbeat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/status"
)

// TestedVersions are the versions of n8n that the hook is tested on.
var TestedVersions = []string{"2.36.8", "2.41.1"}

// conditions are what can be wrong with a process. Only silence makes the status unhealthy.
var conditions = []struct {
	name    string
	holds   func(p *Process) bool
	message string
}{
	{"silent", func(p *Process) bool { return p.State == Silent }, ""},
	{"untested_version", func(p *Process) bool { return p.State == Live && !slices.Contains(TestedVersions, p.N8nVersion) },
		"this n8n version is untested (tested: " + strings.Join(TestedVersions, ", ") + "); check that a limit still stops a run"},
	{"no_durable_cursors", func(p *Process) bool { return p.State == Live && !p.DurableCursors && !p.callsHookLate() },
		"durable cursors are off, so a rejected polling trigger loses its items"},
	{"unchecked_polls", func(p *Process) bool { return p.State == Live && p.DurableCursors && p.callsHookLate() },
		"before n8n 2.40, durable cursors keep polling triggers from being checked or counted; upgrade n8n"},
	{"not_enforcing", func(p *Process) bool { return p.State == Live && !p.Enforcing },
		"RATE_LIMIT_ENFORCEMENT_ENABLED=false there, so its runs are neither checked nor counted"},
}

// callsHookLate reports an n8n before 2.40, which calls the hook only once it has recorded the execution.
func (id Identity) callsHookLate() bool {
	var major, minor int
	_, err := fmt.Sscanf(id.N8nVersion, "%d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, []int{2, 40}) < 0
}

// Overview is who is running.
type Overview struct {
	// Processes leaves out those that have stopped.
	Processes []Process `json:"processes"`
	Replicas  []Replica `json:"replicas"`
}

// Overview reads the n8n processes and the replicas.
func (r *Registry) Overview(ctx context.Context) (o Overview, err error) {
	if o.Processes, err = r.Processes(ctx); err != nil {
		return o, err
	}
	o.Processes = slices.DeleteFunc(o.Processes, func(p Process) bool { return p.State == Stopped })
	o.Replicas, err = r.replicas(ctx)
	return o, err
}

// zones returns each zone in use, with a host that uses it.
func (o Overview) zones() (zones []string) {
	for _, replica := range slices.CompactFunc(slices.Clone(o.Replicas), func(a, b Replica) bool { return a.Zone == b.Zone }) {
		zones = append(zones, replica.Zone+" on "+replica.Host)
	}
	return zones
}

// refused returns the addresses whose hook token is being refused.
func (o Overview) refused() (addresses []string) {
	for _, replica := range o.Replicas {
		if replica.RefusedFrom != "" && !slices.Contains(addresses, replica.RefusedFrom) {
			addresses = append(addresses, replica.RefusedFrom)
		}
	}
	return addresses
}

// Status is the section of `weir status` on n8n's processes and Weir's replicas.
func (r *Registry) Status(ctx context.Context) (status.Section, error) {
	_ = r.Announce(ctx) // so that this replica's own row is current; the job reports a failure
	o, err := r.Overview(ctx)
	if err != nil {
		return status.Section{}, err
	}
	section := status.Section{Data: o, Lines: []string{fmt.Sprintf("Replicas of Weir: %d", len(o.Replicas))}}
	if len(o.Processes) == 0 {
		section.Lines = append(section.Lines, "No n8n process is sending heartbeats.")
	}
	for _, p := range o.Processes {
		name := fmt.Sprintf("n8n %s/%s on %s", p.Instance, p.Role, p.Host)
		section.Lines = append(section.Lines, fmt.Sprintf("%s: %s, version %s, unchecked runs: %d", name, p.State, p.N8nVersion, p.Unchecked))
		if p.State == Silent {
			section.Problems = append(section.Problems, fmt.Sprintf("%s has been silent since %s (if it is gone for good: weir processes forget %s)",
				name, p.LastSeen.UTC().Format(time.RFC3339), p.ID))
		}
		for _, c := range conditions {
			if c.message != "" && c.holds(&p) {
				section.Lines = append(section.Lines, "  Warning: "+c.message)
			}
		}
	}
	for _, address := range o.refused() {
		section.Problems = append(section.Problems, "the hook at "+address+" has its token refused, so its runs go unchecked; compare WEIR_HOOK_TOKEN on both sides")
	}
	if zones := o.zones(); len(zones) > 1 {
		section.Problems = append(section.Problems, "replicas differ in RATE_LIMIT_TIMEZONE: "+strings.Join(zones, ", "))
	}
	return section, nil
}

var (
	processesMetric = prometheus.NewDesc("weir_n8n_processes", "n8n processes that send heartbeats.", []string{"n8n_instance", "role"}, nil)
	conditionMetric = prometheus.NewDesc("weir_n8n_process_conditions", "n8n processes that need attention, by condition.",
		[]string{"n8n_instance", "role", "condition"}, nil)
	uncheckedMetric = prometheus.NewDesc("weir_n8n_unchecked_runs", "Runs that the current n8n processes have let through unchecked.",
		[]string{"n8n_instance", "role"}, nil)
	refusedMetric = prometheus.NewDesc("weir_refused_hooks", "Addresses whose heartbeats are being refused for their token.", nil, nil)
	zonesMetric   = prometheus.NewDesc("weir_replica_zones", "Time zones among the running replicas. It should be 1.", nil, nil)
)

const collectTimeout = time.Second

// Metrics returns the gauges of n8n's processes and of the replicas.
func (r *Registry) Metrics() prometheus.Collector {
	return status.Scraped(collectTimeout, r.Overview, showOverview, processesMetric, conditionMetric, uncheckedMetric, refusedMetric, zonesMetric)
}

func showOverview(o Overview, show status.Show) {
	type series struct {
		desc   *prometheus.Desc
		labels string
	}
	sums := map[series]float64{}
	for _, p := range o.Processes {
		labels := p.Instance + "\x00" + p.Role
		sums[series{processesMetric, labels}] += status.Gauge(p.State == Live)
		sums[series{uncheckedMetric, labels}] += float64(p.Unchecked)
		for _, c := range conditions {
			sums[series{conditionMetric, labels + "\x00" + c.name}] += status.Gauge(c.holds(&p))
		}
	}
	for s, sum := range sums {
		show(s.desc, sum, strings.Split(s.labels, "\x00")...)
	}
	show(refusedMetric, float64(len(o.refused())))
	show(zonesMetric, float64(len(o.zones())))
}
