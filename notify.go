package cked

import (
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
)

// Receiver is where notifications go. It has one of URL, URLFile and Command.
type Receiver struct {
	URL WebhookURL `json:"url,omitempty"`
	// URLFile holds the URL, and is read for each notification.
	URLFile string `json:"url_file,omitempty"`
	// Command gets the notification on its standard input.
	Command CommandLine `json:"command,omitempty"`
	// Events are those that it gets. Empty means all.
	Events []NotifyEvent `json:"events,omitempty"`
}

// Wants reports whether the receiver gets an event.
func (r Receiver) Wants(event NotifyEvent) bool {
	return len(r.Events) == 0 || slices.Contains(r.Events, event)
}

// NotifyEvent says what a notification reports of an entry or a rollout.
type NotifyEvent string

// The events that can be sent.
const (
	NotifyNeedsAction NotifyEvent = "needs-action"
	NotifyFailed      NotifyEvent = "failed"
	NotifyDone        NotifyEvent = "done"
)

// Choices lists the valid values.
func (NotifyEvent) Choices() []string { return choices(NotifyNeedsAction, NotifyFailed, NotifyDone) }

// WebhookURL is a URL that is a secret as a whole, because chat tools put the token in its path or
// its host. As JSON, and converted to a string, it is whole.
type WebhookURL string

// String shows no part of the URL.
func (WebhookURL) String() string { return hidden }

// GoString keeps the verb %#v from showing more than String does.
func (u WebhookURL) GoString() string { return u.String() }

// LogValue keeps a JSON log from showing more than String does.
func (u WebhookURL) LogValue() slog.Value { return slog.StringValue(u.String()) }

// Valid reports whether it is an HTTP URL.
func (u WebhookURL) Valid() bool {
	parsed, err := url.Parse(string(u))
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}

// maxReceivers leaves each a useful share of the one value in etcd that holds what waits for them.
const maxReceivers = 10

func (v *validator) notify(path string, receivers []Receiver) {
	if len(receivers) > maxReceivers {
		v.fail(path, "there are %d receivers; list at most %d", len(receivers), maxReceivers)
	}
	for i, r := range receivers {
		at := indexPath(path, i)
		switch hasURL, hasFile, hasCommand := r.URL != "", r.URLFile != "", len(r.Command) > 0; {
		case hasURL && !hasFile && !hasCommand:
			if !r.URL.Valid() {
				v.fail(at+".url", "this is not an HTTP URL; write the webhook's, as in https://chat.example/hook")
			}
		case hasFile && !hasURL && !hasCommand:
			// It is not quoted, as it may be the URL itself.
			if !filepath.IsAbs(r.URLFile) {
				v.fail(at+".url_file", "this is not an absolute path; name a file on the server that holds the URL, as in /etc/cked/chat-url")
			}
		case hasCommand && !hasURL && !hasFile:
			v.command(at+".command", r.Command)
		default:
			v.fail(at, "a receiver has exactly one of url, url_file and command")
			continue
		}
		for j, event := range r.Events {
			validateChoice(v, indexPath(at+".events", j), event)
		}
		if first := slices.IndexFunc(receivers[:i], func(o Receiver) bool {
			return o.URL == r.URL && o.URLFile == r.URLFile && slices.Equal(o.Command, r.Command)
		}); first >= 0 {
			v.fail(at, "this is the same receiver as %s; list it once, with all its events", indexPath(path, first))
		}
	}
}
