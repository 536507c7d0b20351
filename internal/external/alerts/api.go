package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/bounded"
)

const (
	// discoveryDelay is how long Prometheus takes to hand discovered targets to its scrapers.
	discoveryDelay = 5 * time.Second
	// longestReplay bounds the time from the start of Prometheus to the first load of its
	// configuration, in which it replays its log. A later load is taken for a reload.
	longestReplay = 30 * time.Minute
	// historyQuery looks as far back as Prometheus does by default to restore the state of alerts.
	historyQuery = "max_over_time(ALERTS[1h])"
)

// labels decode without the check of names that model.LabelSet makes, which is up to Prometheus.
type labels map[model.LabelName]model.LabelValue

func (l labels) fingerprint() model.Fingerprint { return model.LabelSet(l).Fingerprint() }

type alertState string

const (
	statePending alertState = "pending"
	stateFiring  alertState = "firing"
)

type alert struct {
	Labels   labels
	State    alertState
	ActiveAt time.Time
}

func (a alert) name() string { return string(a.Labels[model.AlertNameLabel]) }

type ruleHealth string

// healthUnknown is the health of a rule before its first evaluation.
const healthUnknown ruleHealth = "unknown"

type rule struct {
	Name           string
	Labels         labels
	For            seconds `json:"duration"`
	Health         ruleHealth
	LastEvaluation time.Time
	interval       time.Duration
}

type seconds float64

func (s seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// status is one reading of Prometheus. All its times are by Prometheus's clock.
type status struct {
	alerts []alert
	rules  []rule

	// The rest is zero for a server that does not show its configuration, such as Thanos.
	externalLabels labels
	// started is when the process started, and loaded when it began to scrape and evaluate.
	started, loaded time.Time
	// warmUp is how long after loaded the rules have samples to go by.
	warmUp time.Duration
}

// status reads the alerts last, so that they are no older than the evaluations that vouch for them.
func (c *client) status(ctx context.Context) (*status, error) {
	s := &status{}
	err := c.readConfig(ctx, s)
	if err == nil {
		err = c.readStart(ctx, s)
	}
	if err := optional(err); err != nil {
		return nil, err
	}
	if err := optional(c.readRules(ctx, s)); err != nil {
		return nil, err
	}
	return s, c.readAlerts(ctx, s)
}

// optional drops the error of a server that lacks an endpoint.
func optional(err error) error {
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.unsupported() {
		return nil
	}
	return err
}

func (c *client) readConfig(ctx context.Context, s *status) error {
	const path = "status/config"
	data, err := get[struct{ YAML string }](ctx, c, path, nil)
	if err != nil {
		return err
	}
	var config struct {
		Global struct {
			ExternalLabels     labels         `yaml:"external_labels"`
			ScrapeInterval     model.Duration `yaml:"scrape_interval"`
			EvaluationInterval model.Duration `yaml:"evaluation_interval"`
		}
		ScrapeConfigs     []struct{} `yaml:"scrape_configs"`
		ScrapeConfigFiles []string   `yaml:"scrape_config_files"`
	}
	if err := bounded.Reply.CheckYAML([]byte(data.YAML)); err != nil {
		return c.failed(path, err)
	}
	if yaml.Unmarshal([]byte(data.YAML), &config) != nil {
		return c.malformed(path)
	}
	s.externalLabels = config.Global.ExternalLabels
	if len(config.ScrapeConfigs)+len(config.ScrapeConfigFiles) > 0 {
		// A rate needs two samples, and may reach the alert through a recording rule.
		s.warmUp = discoveryDelay + time.Duration(2*config.Global.ScrapeInterval+config.Global.EvaluationInterval)
	}
	return nil
}

func (c *client) readStart(ctx context.Context, s *status) error {
	data, err := get[struct{ StartTime, LastConfigTime time.Time }](ctx, c, "status/runtimeinfo", nil)
	if err != nil {
		return err
	}
	s.started, s.loaded = data.StartTime, data.StartTime
	if replay := data.LastConfigTime.Sub(data.StartTime); replay > 0 && replay < longestReplay {
		s.loaded = data.LastConfigTime
	}
	return nil
}

func (c *client) readRules(ctx context.Context, s *status) error {
	type group struct {
		Interval seconds
		Rules    []rule
	}
	data, err := get[struct{ Groups []group }](ctx, c, "rules", url.Values{"type": {"alert"}, "exclude_alerts": {"true"}})
	if err != nil {
		return err
	}
	for _, g := range data.Groups {
		for _, r := range g.Rules {
			r.interval = g.Interval.duration()
			s.rules = append(s.rules, r)
		}
	}
	return nil
}

func (c *client) readAlerts(ctx context.Context, s *status) error {
	const path = "alerts"
	data, err := get[struct{ Alerts json.RawMessage }](ctx, c, path, nil)
	if err != nil {
		return err
	}
	// Thanos writes an empty list as null, which decodes. A missing list does not.
	if json.Unmarshal(data.Alerts, &s.alerts) != nil {
		return c.malformed(path)
	}
	return nil
}

// statesBefore returns the worst state of each alert that Prometheus recorded shortly before a time.
func (c *client) statesBefore(ctx context.Context, at time.Time) (map[model.Fingerprint]alertState, error) {
	const stateLabel = "alertstate"
	type series struct{ Metric labels }
	data, err := get[struct{ Result []series }](ctx, c, "query", url.Values{"query": {historyQuery}, "time": {at.Format(time.RFC3339Nano)}})
	states := map[model.Fingerprint]alertState{}
	for _, r := range data.Result {
		state := alertState(r.Metric[stateLabel])
		delete(r.Metric, stateLabel)
		if id := r.Metric.fingerprint(); states[id] != stateFiring {
			states[id] = state
		}
	}
	return states, optional(err)
}
