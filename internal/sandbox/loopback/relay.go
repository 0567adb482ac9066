package loopback

import (
	"context"
	"io"
	"net"
	"sync"
)

// Relay joins each connection that l accepts to one with target, until ctx ends.
func Relay(ctx context.Context, l net.Listener, target string) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		wg.Go(func() {
			defer client.Close()
			server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
			if err != nil {
				return
			}
			defer server.Close()
			defer context.AfterFunc(ctx, func() { _ = server.Close() })()
			wg.Go(func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			})
			_, _ = io.Copy(client, server)
		})
	}
}
