package doris

import (
	"net"
	"strconv"
)

// HostMap turns the addresses that a cluster knows its nodes by into ones that can be
// reached from outside. Keys and values are "host" or "host:port". A key with a port
// wins over one without, and an address with no entry stays as it is.
type HostMap map[string]string

func (m HostMap) resolve(host string, port int) (string, int) {
	to, ok := m[net.JoinHostPort(host, strconv.Itoa(port))]
	if !ok {
		if to, ok = m[host]; !ok {
			return host, port
		}
	}
	if h, p, err := net.SplitHostPort(to); err == nil {
		if n, err := strconv.Atoi(p); err == nil {
			return h, n
		}
	}
	return to, port
}

func (m HostMap) address(host string, port int32) Address {
	h, p := m.resolve(host, int(port))
	return Address{Host: h, Port: int32(p)}
}
