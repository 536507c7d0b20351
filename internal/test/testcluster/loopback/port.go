// Package loopback gives test servers what they need to listen on this machine: ports and certificates.
package loopback

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that the kernel assigns by itself.
const firstPort, portCount = 20000, 12000

// A Port is a TCP port set aside for a server that binds it later, perhaps many times.
//
// The reservation is a UDP socket of the same number: it excludes other callers
// in every process, leaves the TCP port free, and ends when its process does.
type Port struct {
	Host   string
	Number int
	lock   net.PacketConn
}

// Reserve sets aside a port on host, a loopback address.
func Reserve(host string) (*Port, error) {
	var err error
	for range 100 {
		p := &Port{Host: host, Number: firstPort + rand.IntN(portCount)}
		if p.lock, err = net.ListenPacket("udp", p.String()); err != nil {
			continue
		}
		// Binding the port to test it would let a child that another goroutine
		// is forking hold it for a moment, so ask whether anyone listens instead.
		conn, dialErr := net.Dial("tcp", p.String())
		if dialErr != nil {
			return p, nil
		}
		conn.Close()
		p.Release()
		err = fmt.Errorf("%s is in use", p)
	}
	return nil, fmt.Errorf("reserve a port on %s: %w", host, err)
}

// String returns host:port.
func (p *Port) String() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Number)) }

// Release ends the reservation.
func (p *Port) Release() { p.lock.Close() }
