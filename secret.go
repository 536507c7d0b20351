package cked

import (
	"log/slog"
	"net/url"
)

// hidden stands for a part of a value that may be a secret.
const hidden = "xxxxx"

// URL is the address of an outside system. It prints without its user part and query, which may
// hold a token. As JSON, and converted to a string, it is whole.
type URL string

// String returns the URL as it may be shown.
func (u URL) String() string {
	parsed, err := url.Parse(string(u))
	if err != nil || parsed.Host == "" {
		return hidden
	}
	shown := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	return shown.String()
}

// GoString keeps the verb %#v from showing more than String does.
func (u URL) GoString() string { return u.String() }

// LogValue keeps a JSON log from showing more than String does.
func (u URL) LogValue() slog.Value { return slog.StringValue(u.String()) }
