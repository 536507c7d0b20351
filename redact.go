package cked

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var urlPattern = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*://)(?:[^\s"?]*@)?([^\s"?]*)(?:\?[^\s"]*)?`)

// RedactURLs returns text without the user part and query of any URL in it.
func RedactURLs(text string) string { return urlPattern.ReplaceAllString(text, "$1$2") }

// urlSecrets returns the parts of a URL's user part and query that a server may repeat.
func urlSecrets(text string) []string {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	var secrets []string
	if u.User != nil {
		password, _ := u.User.Password()
		secrets = []string{u.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		// With no "=", the whole is the value.
		value := pair[strings.Index(pair, "=")+1:]
		plain, _ := url.QueryUnescape(value)
		secrets = append(secrets, value, plain)
	}
	return secrets
}

// argumentSecrets returns an argument and the parts of it that a program may repeat: the value of
// --flag=value or -Pvalue, the password of user:password, and the secrets of a URL.
func argumentSecrets(arg string) []string {
	secrets := append(urlSecrets(arg), arg)
	if _, value, found := strings.Cut(arg, "="); found {
		secrets = append(append(secrets, value), urlSecrets(value)...)
	}
	if _, password, found := strings.Cut(arg, ":"); found {
		secrets = append(secrets, password)
	}
	if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
		secrets = append(secrets, arg[2:])
	}
	return secrets
}

// redact replaces each secret in text, be it plain, quoted or escaped. A short one counts only as
// a word of its own, or else an argument such as "on" would garble every message.
func redact(text string, secrets []string) string {
	const short = 5
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret != "" {
			quoted := strconv.Quote(secret)
			forms = append(forms, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, form := range slices.Compact(forms) {
		var out strings.Builder
		done := 0
		for from := 0; ; {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			start, end := from+i, from+i+len(form)
			if len(form) <= short && (inWord(text, start-1, -1) || inWord(text, end, 1)) {
				from = start + 1
				continue
			}
			out.WriteString(text[done:start] + hidden)
			done, from = end, end
		}
		text = out.String() + text[done:]
	}
	return text
}

// inWord reports whether a word goes on at text[i], in the direction of step. A dot inside an
// address or a version does not end one.
func inWord(text string, i, step int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' && inWord(text, i+step, step)
}
