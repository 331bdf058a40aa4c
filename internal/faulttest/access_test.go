package faulttest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

// documented returns the runbook's line that starts with prefix, so that what is tested is what is written there.
func documented(t *testing.T, prefix string) string {
	text, err := os.ReadFile("../../docs/runbook.md")
	must(t, err)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, prefix) {
			return strings.TrimSpace(line)
		}
	}
	t.Fatalf("no line of the runbook starts with %q", prefix)
	return ""
}

const aclPassword = "acl-password-0123456789"

// aclUser returns the arguments that give a server the runbook's user.
func aclUser(t *testing.T) []string {
	rules := strings.Replace(documented(t, "ACL SETUSER weir "), "PASSWORD", aclPassword, 1)
	return strings.Fields(strings.Replace(rules, "ACL SETUSER", "--user", 1))
}

// certificate writes a self-signed certificate for 127.0.0.1, and its key, to one file.
func certificate(t *testing.T) (path string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	path = filepath.Join(t.TempDir(), "redis.pem")
	must(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600))
	return path
}

func TestTLSAndAnACLUser(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "darwin" {
		t.Skip("on macOS, Go takes its roots from the keychain and not from SSL_CERT_FILE")
	}
	trusted, port := certificate(t), testenv.FreePort(t)
	server := testenv.NewRedis(t, append(aclUser(t),
		"--tls-port", strconv.Itoa(port), "--tls-cert-file", trusted, "--tls-key-file", trusted, "--tls-auth-clients", "no")...)
	url := fmt.Sprintf("rediss://weir:%s@127.0.0.1:%d/3", aclPassword, port)
	l := newSite(t, setup{redisURL: url, env: map[string]string{"SSL_CERT_FILE": trusted}}).load()
	l.redis = server
	runCommands(l)
	flushScripts(l)
	nothingRefused(t, server)
	restoreRedis(l)
	l.await(&l.counted)
	l.audit(countsKept)
	nothingRefused(t, server)

	for cause, change := range map[string]map[string]string{
		"certificate": {"SSL_CERT_FILE": certificate(t)},
		"WRONGPASS":   {"REDIS_URL": strings.Replace(url, aclPassword, aclPassword+"-mistyped", 1)},
	} {
		env := maps.Clone(l.env)
		maps.Copy(env, change)
		l.replicas[0] = testenv.StartWeir(t, env)
		l.expect(0, "free-0", 1, limiter.FailOpen)
		if logs := l.replicas[0].Logs(); !strings.Contains(logs, cause) || strings.Contains(logs, aclPassword) {
			t.Errorf("the log should say %q, and hold no password:\n%s", cause, logs)
		}
	}
}

func TestStatusNamesARefusedInfoCommand(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t, append(aclUser(t), "-info")...)
	s := newSite(t, setup{replicas: 1, redisURL: "redis://weir:" + aclPassword + "@" + server.Addr})
	s.limit("p", weekly(1))
	s.expect(0, "p", 1, limiter.OK)
	s.expect(0, "p", 1, limiter.LimitReached)
	var status []byte
	s.call(http.MethodGet, "/ui-api/admin/status", nil, &status)
	if !strings.Contains(string(status), "allow +info") {
		t.Errorf("the status does not name INFO: %s", status)
	}
}
