package engine

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/tidemark-run/tidemark/internal/config"
)

const anyLoopbackPort = "127.0.0.1:0"

// listeners are the API's sockets.
type listeners struct {
	all []net.Listener
	// configured is the first one's URL. local is one that the CLI can use.
	configured, local string
}

// listen opens the configured address. With TLS it adds a plain one on
// loopback, since the certificate need not name this machine.
func listen(cfg *config.Config) (*listeners, error) {
	secure, err := cfg.TLS.Config()
	if err != nil {
		return nil, err
	}
	main, err := net.Listen("tcp", cmp.Or(cfg.Listen, config.DefaultListen))
	if errors.Is(err, syscall.EADDRINUSE) && cmp.Or(cfg.Listen, config.DefaultListen) == config.DefaultListen {
		main, err = net.Listen("tcp", anyLoopbackPort)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: change listen in the config", err)
	}
	if secure == nil {
		return &listeners{[]net.Listener{main}, "http://" + main.Addr().String(), localURL(main)}, nil
	}
	plain, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return nil, errors.Join(err, main.Close())
	}
	secure.NextProtos = []string{"h2", "http/1.1"}
	return &listeners{[]net.Listener{tls.NewListener(main, secure), plain}, "https://" + main.Addr().String(), localURL(plain)}, nil
}

func localURL(l net.Listener) string {
	address := l.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return "http://127.0.0.1:" + strconv.Itoa(address.Port)
	}
	return "http://" + address.String()
}

func (l *listeners) close() error {
	for _, listener := range l.all {
		_ = listener.Close() // the HTTP server has usually closed it
	}
	return nil
}
