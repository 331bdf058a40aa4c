package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
	"time"
)

// Ports come from below the ranges that Linux and macOS give to outgoing connections.
const firstPort, portCount = 20000, 10000

// FreePort reserves a TCP port on 127.0.0.1 until the test ends, also while nothing listens on it.
func FreePort(t testing.TB) int {
	t.Helper()
	port, reservation, err := reservePort()
	must(t, err)
	t.Cleanup(func() { _ = reservation.Close() })
	return port
}

// FreeAddr is FreePort as host and port.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

// reservePort holds the UDP port of the same number, as a lock that other test binaries see and that dies with this one.
func reservePort() (port int, reservation net.PacketConn, err error) {
	for range portCount {
		port = firstPort + rand.IntN(portCount)
		if reservation, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, reservation, closeListener(probe)
		}
		_ = reservation.Close()
	}
	return 0, nil, err
}

// closeListener returns once the port is free. A child that is just being forked holds a copy of every socket.
func closeListener(listener net.Listener) error {
	err := listener.Close()
	for deadline := time.Now().Add(patience); err == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		conn, refused := net.Dial("tcp", listener.Addr().String())
		if refused != nil {
			break
		}
		err = conn.Close()
	}
	return err
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
