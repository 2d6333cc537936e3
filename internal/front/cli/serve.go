package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/front/clamd"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/front/httpapi"
)

const defaultListen = "127.0.0.1:8310"

type serveFlags struct {
	listen, clamd              string
	tokenFile, tlsCert, tlsKey string
	clamdFolders               []string
	clamdRemote                bool
	socketMode                 fs.FileMode
	queue                      int
	clientTimeout              time.Duration
	logFormat                  string
}

// frontEnd is one way in, bound but not yet answering.
type frontEnd struct {
	name     daemon.Front
	listener net.Listener
	serve    func(context.Context, *daemon.Daemon) error
	// reload, if set, runs at SIGHUP.
	reload func() error
}

func (a *app) serveCommand() *cobra.Command {
	f := serveFlags{socketMode: 0o660, queue: 256, clientTimeout: 30 * time.Second, logFormat: "text"}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep the plugins warm behind an HTTP API or clamd's protocol",
		Long: `Keep the plugins warm behind an HTTP API, clamd's protocol, or both.
ADDR is HOST:PORT or unix:PATH. With neither address, HTTP is on ` + defaultListen + `.

SIGHUP loads new rules. SIGTERM finishes the work in flight and exits 0.`,
		Example: `  frisk serve --listen 127.0.0.1:8310
  frisk serve --clamd unix:/run/frisk/clamd.sock --clamd-folder /srv/uploads`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), &f) },
	}
	flags := cmd.Flags()
	a.settings.PolicyFlags(flags)
	flags.StringVar(&f.listen, "listen", "", "serve HTTP on `ADDR`")
	flags.StringVar(&f.tokenFile, "token-file", "", "require the bearer token in `FILE` (default $"+httpapi.TokenVariable+")")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the PEM certificate chain in `FILE`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the certificate's PEM key `FILE`")
	flags.StringVar(&f.clamd, "clamd", "", "speak clamd's protocol on `ADDR`")
	flags.StringArrayVar(&f.clamdFolders, "clamd-folder", nil, "let clamd clients name files beneath `DIR` (repeatable)")
	flags.BoolVar(&f.clamdRemote, "clamd-allow-remote", false, "let --clamd listen beyond loopback, with no authentication")
	flags.Var(settings.Value(&f.socketMode, "MODE", parseSocketMode,
		func(mode fs.FileMode) string { return fmt.Sprintf("%o", uint32(mode)) }), "socket-mode", "permissions of unix sockets, in octal")
	flags.Var(settings.Count(&f.queue), "max-queue", "most requests in flight: uploading, waiting or being scanned")
	flags.Var(settings.Duration(&f.clientTimeout), "client-timeout", "longest wait for a client's request, and for each 64 KiB of it")
	flags.Var(settings.Choice(&f.logFormat, []string{"text", "json"}), "log-format", "log `FORMAT`: text, json")
	settings.MarkPaths(flags, "token-file", "tls-cert", "tls-key", "clamd-folder")
	return cmd
}

func parseSocketMode(text string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(text, 8, 9)
	if err != nil || mode&0o600 != 0o600 {
		return 0, errors.New(`write three octal digits that let the owner read and write, such as "660"`)
	}
	return fs.FileMode(mode), nil
}

func (f *serveFlags) logger(verbose bool) *slog.Logger {
	options := &slog.HandlerOptions{}
	if verbose {
		options.Level = slog.LevelDebug
	}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (a *app) serve(ctx context.Context, f *serveFlags) error {
	// From the start, since either would otherwise end the process. SIGUSR2 is clamd's.
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP, syscall.SIGUSR2)
	gate, err := a.settings.Gate()
	if err != nil {
		return err
	}
	log := f.logger(a.verbose)
	if f.listen == "" && f.clamd == "" {
		f.listen = defaultListen
	}
	// Binding comes first: a bad address should not wait for a large database.
	var fronts []*frontEnd
	for _, bind := range []func(*slog.Logger) (*frontEnd, error){f.bindHTTP, f.bindClamd} {
		front, err := bind(log)
		if err != nil {
			return err
		}
		if front != nil {
			defer front.listener.Close()
			fronts = append(fronts, front)
		}
	}
	s, err := daemon.Start(ctx, daemon.Config{
		Open: a.engineOpener(), Gate: gate, Queue: f.queue, ClientTimeout: f.clientTimeout, Log: log,
	})
	if err != nil {
		if ctx.Err() != nil {
			return nil // stopped before there was any work
		}
		return err
	}
	defer s.Close()
	for _, p := range s.Plugins() {
		if f.clamd != "" && p.ID == "clamav" && p.State == result.Off {
			return fmt.Errorf("--clamd needs the clamav plugin, which is off: %s; to run without it on purpose, name the other plugins with --only", p.Reason)
		}
	}
	return runFrontEnds(ctx, s, fronts, reloads)
}

// engineOpener reads the config file again for every engine but the first. Flags
// keep the values that they had at the start.
func (a *app) engineOpener() func() (*scan.Engine, error) {
	first := true
	return func() (*scan.Engine, error) {
		if !first {
			if err := a.settings.LoadConfig(); err != nil {
				return nil, err
			}
		}
		first = false
		return a.settings.Open(nil)
	}
}

func runFrontEnds(ctx context.Context, s *daemon.Daemon, fronts []*frontEnd, reloads <-chan os.Signal) error {
	serving, ctx := errgroup.WithContext(ctx)
	for _, front := range fronts {
		s.Log.Info("listening", "front", front.name, "address", daemon.Bound(front.listener))
		serving.Go(func() error { return front.serve(ctx, s) })
	}
	s.Log.Info("ready", "version", catalog.Version(), "pid", os.Getpid())
	if err := daemon.NotifyReady(); err != nil {
		s.Log.Warn("cannot notify systemd", "error", err)
	}
	for {
		select {
		case <-reloads:
			for _, front := range fronts {
				if front.reload == nil {
					continue
				}
				if err := front.reload(); err != nil {
					s.Log.Error("the old certificate stays", "error", err)
				}
			}
			s.Reload()
		case <-ctx.Done():
			inFlight, _, _ := s.Load()
			s.Log.Info("stopping", "in_hand", inFlight)
			return serving.Wait()
		}
	}
}

func (f *serveFlags) bindHTTP(log *slog.Logger) (*frontEnd, error) {
	if f.listen == "" {
		if f.tokenFile != "" || f.tlsCert != "" || f.tlsKey != "" {
			return nil, errors.New("the token and TLS guard only --listen, since clamd's protocol has neither; add --listen, or leave them out")
		}
		return nil, nil
	}
	address, err := daemon.ParseAddress(f.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %s: %w", f.listen, err)
	}
	var o httpapi.Options
	if o.Token, err = httpapi.LoadToken(f.tokenFile); err != nil {
		return nil, err
	}
	if !address.Local() && o.Token == "" {
		return nil, fmt.Errorf("--listen %s: other machines can reach it, so it needs a token; set --token-file or %s, or listen on 127.0.0.1", f.listen, httpapi.TokenVariable)
	}
	front := &frontEnd{name: daemon.HTTP}
	if f.tlsCert != "" || f.tlsKey != "" {
		o.Certificate = &httpapi.Certificate{CertFile: f.tlsCert, KeyFile: f.tlsKey}
		front.reload = o.Certificate.Load
		if err := front.reload(); err != nil {
			return nil, err
		}
	} else if !address.Local() {
		log.Warn("the token and uploads travel unencrypted; set --tls-cert and --tls-key")
	}
	if front.listener, err = address.Listen(f.socketMode); err != nil {
		return nil, fmt.Errorf("--listen %s: %w", f.listen, err)
	}
	front.serve = func(ctx context.Context, s *daemon.Daemon) error { return httpapi.Serve(ctx, front.listener, s, o) }
	return front, nil
}

func (f *serveFlags) bindClamd(*slog.Logger) (*frontEnd, error) {
	if f.clamd == "" {
		return nil, nil
	}
	address, err := daemon.ParseAddress(f.clamd)
	if err != nil {
		return nil, fmt.Errorf("--clamd %s: %w", f.clamd, err)
	}
	if !address.Local() && !f.clamdRemote {
		return nil, fmt.Errorf("--clamd %s: other machines can reach it, and clamd's protocol has no authentication; use 127.0.0.1 or unix:PATH, or add --clamd-allow-remote behind a firewall", f.clamd)
	}
	o := clamd.Options{Version: catalog.Version()}
	for _, path := range f.clamdFolders {
		folder, err := clamd.NewFolder(path)
		if err != nil {
			return nil, fmt.Errorf("--clamd-folder: %w", err)
		}
		o.Folders = append(o.Folders, folder)
	}
	front := &frontEnd{name: daemon.Clamd}
	if front.listener, err = address.Listen(f.socketMode); err != nil {
		return nil, fmt.Errorf("--clamd %s: %w", f.clamd, err)
	}
	front.serve = func(ctx context.Context, s *daemon.Daemon) error { return clamd.Serve(ctx, front.listener, s, o) }
	return front, nil
}
