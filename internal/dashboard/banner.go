package dashboard

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/contact"
)

// outage is a line of the banner: a system whose data on the page is not current.
type outage struct {
	System, Data string
	Cause        error
	// CurrentAt is when the data last was.
	CurrentAt time.Time
}

// AgeMillis lets the script go on counting without this server, and whatever its own clock says.
func (o outage) AgeMillis() int64 { return time.Since(o.CurrentAt).Milliseconds() }

// Why is the cause, which may quote the URL in a kubeconfig.
func (o outage) Why() string { return cked.RedactURLs(o.Cause.Error()) }

// bannerOf lists what is out of date. last is the latest reading of etcd, or nil.
func bannerOf(report contact.Report, last *stored) (banner []outage) {
	if k := report.Kubernetes; k.Err != nil {
		banner = append(banner, outage{"Kubernetes", "The state of the nodes and pods", k.Err, k.CurrentAt})
	}
	if e := report.Etcd; e.Err != nil {
		if last != nil && last.at.Before(e.CurrentAt) {
			e.CurrentAt = last.at
		}
		banner = append(banner, outage{"etcd", "The state of the queues", e.Err, e.CurrentAt})
	}
	if l := report.Leader; l.Err != nil {
		banner = append(banner, outage{"its leader", "The progress of the entries", l.Err, l.CurrentAt})
	}
	return banner
}
