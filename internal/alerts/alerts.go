// Package alerts asks Prometheus which alerts fire.
package alerts

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/cked/cked"
)

const maxReply = 32 << 20

// Firing returns the sorted names of the firing alerts that have all the labels of settings.Match.
// Any reply but a whole, successful list is an error.
func Firing(ctx context.Context, settings cked.Alerts) ([]string, error) {
	address, err := url.JoinPath(string(settings.URL), "api/v1/alerts")
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s; check decommission.alerts.url", req.URL.Redacted(), resp.Status)
	}
	var reply struct {
		Status string
		Data   struct {
			Alerts []struct {
				Labels map[string]string
				State  string
			}
		}
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply)
	if err != nil || reply.Status != "success" || reply.Data.Alerts == nil {
		return nil, fmt.Errorf("%s gave no list of alerts; check that decommission.alerts.url is that of Prometheus", req.URL.Redacted())
	}
	var names []string
	for _, alert := range reply.Data.Alerts {
		if alert.State == "firing" && matches(alert.Labels, settings.Match) {
			names = append(names, alert.Labels["alertname"])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func matches(labels, match map[string]string) bool {
	for key, value := range match {
		if labels[key] != value {
			return false
		}
	}
	return true
}
