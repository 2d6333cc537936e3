package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TokenVariable holds the bearer token when no file does.
const TokenVariable = "FRISK_TOKEN"

// Token is the bearer token, which can be renewed while the server runs.
type Token struct {
	path   string
	digest atomic.Pointer[[sha256.Size]byte]
}

// OpenToken reads the token from a file or, without one, from the environment. It returns
// nil if neither is given.
func OpenToken(path string) (*Token, error) {
	if _, given := os.LookupEnv(TokenVariable); !given && path == "" {
		return nil, nil
	}
	t := &Token{path: path}
	return t, t.Load()
}

// Load reads the token again. If it fails, the one that was loaded before stays.
func (t *Token) Load() error {
	token, err := readToken(t.path)
	if err == nil {
		t.digest.Store(new(sha256.Sum256([]byte(token))))
	}
	return err
}

func readToken(path string) (string, error) {
	source, token := TokenVariable, os.Getenv(TokenVariable)
	if path != "" {
		saved, err := os.ReadFile(path)
		if err == nil {
			saved, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
		}
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		source, token = path, string(saved)
	}
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one token of visible ASCII characters and nothing else; make one with: openssl rand -hex 32", source)
	}
	return token, nil
}

func (s *server) authorize(r *http.Request) error {
	if s.Token != nil {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Digests, so that the time does not tell the length either.
		got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), s.Token.digest.Load()
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
			return refusal{http.StatusUnauthorized, "send the server's token as: Authorization: Bearer TOKEN"}
		}
		return nil
	}
	// Any web page can post to loopback, and can read the reply too once it has
	// pointed its own name there.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return refusal{http.StatusForbidden, "without a token, requests from web pages are refused; set --token-file"}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	if s.tcp && host != "" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return refusal{http.StatusForbidden, "without a token, the Host header must be localhost or a loopback address; set --token-file"}
	}
	return nil
}

// Certificate is a TLS key pair that can be renewed while the server runs.
type Certificate struct {
	CertFile, KeyFile string
	pair              atomic.Pointer[tls.Certificate]
}

// Load reads the files. If it fails, the pair that was loaded before stays.
func (c *Certificate) Load() error {
	if c.CertFile == "" || c.KeyFile == "" {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert %s and --tls-key %s: %w", c.CertFile, c.KeyFile, err)
	}
	c.pair.Store(&pair)
	return nil
}

func (c *Certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.pair.Load(), nil }
