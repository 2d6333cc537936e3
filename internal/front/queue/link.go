package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	reconnectWait = 250 * time.Millisecond
	// maxFailures is how often one request may fail on a sound connection.
	maxFailures = 5
)

// Server says where NATS is and how to log in. All but URL name files.
type Server struct {
	URL           string // one, or several with commas between
	Creds, NKey   string
	CA, Cert, Key string
}

// link is a connection that outlasts restarts of the server.
type link struct {
	nc      *nats.Conn
	js      jetstream.JetStream
	objects jetstream.ObjectStore
	chunks  jetstream.Stream // beneath objects
	address string           // without passwords and tokens
	log     *slog.Logger
	// patience is how long a cluster may be without a leader.
	patience time.Duration
}

// publicAddress returns the URLs without their secrets. It refuses a URL in
// which part of a secret would be read as a host, and so be looked up and shown.
func publicAddress(urls string) (string, error) {
	var public []string
	bare := false
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || bare && u.User != nil {
			public = nil
			break
		}
		bare = u.User == nil
		public = append(public, u.Scheme+"://"+u.Host)
	}
	if len(public) == 0 {
		return "", errors.New("--nats is not a valid URL; write nats://[USER:PASSWORD@]HOST:PORT, with any of , / ? # % @ in the password percent-encoded")
	}
	return strings.Join(public, ","), nil
}

func (s Server) options() (options []nats.Option, err error) {
	switch {
	case (s.Cert == "") != (s.Key == ""):
		return nil, errors.New("--nats-cert and --nats-key go together; give both")
	case s.Creds != "" && s.NKey != "":
		return nil, errors.New("--nats-creds and --nats-nkey are two ways to log in; give one")
	case s.Creds != "":
		options = append(options, nats.UserCredentials(s.Creds))
	case s.NKey != "":
		option, err := nats.NkeyOptionFromSeed(s.NKey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey %s: %w", s.NKey, err)
		}
		options = append(options, option)
	}
	if s.CA != "" {
		options = append(options, nats.RootCAs(s.CA))
	}
	if s.Cert != "" {
		options = append(options, nats.ClientCert(s.Cert, s.Key))
	}
	return options, nil
}

// connect fails at once if there is no server, or no JetStream on it.
func connect(ctx context.Context, s Server, name string, patience time.Duration, log *slog.Logger) (*link, error) {
	address, err := publicAddress(s.URL)
	if err != nil {
		return nil, err
	}
	options, err := s.options()
	if err != nil {
		return nil, err
	}
	c := &link{address: address, log: log, patience: patience}
	c.nc, err = nats.Connect(s.URL, append(options,
		nats.Name(name), nats.Timeout(5*time.Second), nats.PingInterval(10*time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // fail while away, so that persist decides what is sent again
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost the server", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
	)...)
	if err != nil {
		next := "check the address and the TLS flags, or start it with: nats-server -js"
		if strings.Contains(strings.ToLower(err.Error()), "authoriz") {
			next = "check the password or token in the URL, --nats-creds or --nats-nkey"
		}
		return nil, fmt.Errorf("cannot connect to the NATS server at %s: %w; %s", address, err, next)
	}
	if c.js, err = jetstream.New(c.nc); err == nil {
		err = c.outlastElection(ctx, func(ctx context.Context) error {
			_, err := c.js.AccountInfo(ctx)
			return err
		})
	}
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		err = errors.New("JetStream is off; start the server with nats-server -js, and enable it for this account")
	}
	if err != nil {
		return nil, c.abandon(err)
	}
	return c, nil
}

// abandon closes a link that could not be set up, and explains.
func (c *link) abandon(err error) error {
	defer c.nc.Close()
	// A refused request is never answered, so it fails as a time-out.
	if last := c.nc.LastError(); errors.Is(last, nats.ErrPermissionViolation) {
		err = last
	}
	return fmt.Errorf("NATS server at %s: %w", c.address, err)
}

// persist repeats a request until it works, ctx ends, or it has failed several
// times with no outage to blame.
func (c *link) persist(ctx context.Context, request func() error) error {
	var leaderless time.Time
	for failures := 0; ; {
		before := c.nc.Stats().Reconnects
		err := request()
		if err == nil || errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, nats.ErrMaxPayload) || c.nc.IsClosed() {
			return err
		}
		if c.clustered() && isLeaderless(err) {
			if leaderless = cmp.Or(leaderless, time.Now()); time.Since(leaderless) > c.patience {
				return err
			}
			sleep(ctx, reconnectWait)
		} else if c.nc.IsConnected() && c.nc.Stats().Reconnects == before {
			if failures++; failures == maxFailures {
				return err
			}
		}
		for wait := 50 * time.Millisecond << failures; sleep(ctx, wait) && c.nc.IsReconnecting(); {
			wait = reconnectWait
		}
		if ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

// outlastElection is persist for a start, which should fail at once for any other cause.
func (c *link) outlastElection(ctx context.Context, request func(context.Context) error) error {
	for began := time.Now(); ; {
		if err := request(ctx); !c.clustered() || !isLeaderless(err) || time.Since(began) > c.patience || !sleep(ctx, reconnectWait) {
			return err
		}
	}
}

var errNoLeader = errors.New("it has no leader")

// isLeaderless reports whether a cluster's election could explain an error.
func isLeaderless(err error) bool {
	return hasCode(err, codeUnavailable, codeNoLeader, codeStreamOffline, codeConsumerOffline) || slices.ContainsFunc(
		[]error{jetstream.ErrNoStreamResponse, nats.ErrNoResponders, nats.ErrTimeout, context.DeadlineExceeded, errNoLeader, errBehind},
		func(known error) bool { return errors.Is(err, known) })
}

// publish returns a message's number once the server has stored it. The server drops the
// copy that a lost acknowledgement makes it send.
func (c *link) publish(ctx context.Context, subject string, data []byte, header nats.Header) (sequence uint64, err error) {
	id := jetstream.WithMsgID(rand.Text())
	err = c.persist(ctx, func() error {
		ack, err := c.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: data, Header: header}, id)
		if err == nil {
			sequence = ack.Sequence
		} else if _, refused := errors.AsType[*jetstream.APIError](err); refused {
			id = jetstream.WithMsgID(rand.Text()) // it may remember the id of what it did not store
		}
		return err
	})
	return sequence, err
}
