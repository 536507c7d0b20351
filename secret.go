package cked

import (
	"log/slog"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// hidden stands for a part of a value that may be a secret.
const hidden = "xxxxx"

// URL is the address of an outside system. It prints without its user part and query, which may
// hold a token. As JSON, and converted to a string, it is whole.
type URL string

// String returns the URL as it may be shown.
func (u URL) String() string {
	parsed, err := url.Parse(string(u))
	// A password with a slash in it is read as a host and a path.
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path, "@") {
		return hidden
	}
	shown := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	return shown.String()
}

// GoString keeps the verb %#v from showing more than String does.
func (u URL) GoString() string { return u.String() }

// LogValue keeps a JSON log from showing more than String does.
func (u URL) LogValue() slog.Value { return slog.StringValue(u.String()) }

// Redact returns text, such as an error or a reply, without the URL's user part and query.
func (u URL) Redact(text string) string { return redact(RedactURLs(text), urlSecrets(string(u))) }

// CommandLine is a program and its arguments. It prints as its program alone, because an argument
// may be a password. As JSON, and converted to a []string, it is whole.
type CommandLine []string

// String returns the program. Of one with white space in it, which may be a whole command line
// written as one string, it returns only the first word.
func (c CommandLine) String() string {
	if len(c) == 0 {
		return ""
	}
	switch words := strings.Fields(c[0]); {
	case len(words) <= 1:
		return c[0]
	case strings.Contains(words[0], "="):
		return hidden
	default:
		return words[0] + " " + hidden
	}
}

// GoString keeps the verb %#v from showing more than String does.
func (c CommandLine) GoString() string { return c.String() }

// LogValue keeps a JSON log from showing more than String does.
func (c CommandLine) LogValue() slog.Value { return slog.StringValue(c.String()) }

var (
	flagPattern = regexp.MustCompile(`^(-[A-Za-z]|--[a-z-]*)$`)
	// tokenPattern matches the words of a script or a header that are not plain prose.
	tokenPattern = regexp.MustCompile(`[=@]|://|^-|^.{5,}\d|\d.{5,}$`)
)

// Redact returns text, such as the program's output, without the arguments that it repeats. Names
// of flags and hook points, and IP addresses, are no secrets and stay.
func (c CommandLine) Redact(text string) string {
	if len(c) == 0 {
		return text
	}
	parts := slices.Clone(c[1:])
	for _, arg := range c {
		words := strings.FieldsFunc(arg, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"';`, r) })
		if len(words) < 2 {
			continue
		}
		for i, word := range words {
			if tokenPattern.MatchString(word) || i > 0 && flagPattern.MatchString(words[i-1]) {
				parts = append(parts, word)
			}
		}
	}
	var secrets []string
	for _, part := range parts {
		if _, err := netip.ParseAddr(part); err != nil && !flagPattern.MatchString(part) && !slices.Contains(PreDrain.Choices(), part) {
			secrets = append(secrets, argumentSecrets(part)...)
		}
	}
	return redact(strings.ReplaceAll(text, c[0], c.String()), secrets)
}
