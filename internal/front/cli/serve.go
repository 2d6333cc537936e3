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
	"github.com/frisk/frisk/internal/core/config"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/front/clamd"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/front/httpapi"
	"github.com/frisk/frisk/internal/front/quarantine"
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
	selfCheck, stopTimeout     time.Duration
	clamdOptions               clamd.Options
	clamdIncomplete            []string
	quarantine                 string
	quarantineSize             int64
	quarantineAge              time.Duration
}

// frontEnd is one way in, bound but not yet answering.
type frontEnd struct {
	name     daemon.Front
	listener net.Listener
	serve    func(context.Context, *daemon.Daemon) error
	// secrets read its token and certificate again.
	secrets []func() error
}

func (a *app) serveCommand() *cobra.Command {
	f := serveFlags{
		socketMode: 0o660, queue: 256, clientTimeout: 30 * time.Second, logFormat: "text", selfCheck: 10 * time.Minute,
		quarantineSize: 1 << 30, quarantineAge: 30 * 24 * time.Hour,
		clamdOptions: clamd.Options{Version: catalog.Version(), ReadTimeout: 3 * time.Minute}, // as in Debian's clamd.conf
	}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep the plugins warm behind an HTTP API or clamd's protocol",
		Long: `Keep the plugins warm behind an HTTP API, clamd's protocol, or both.
ADDR is HOST:PORT or unix:PATH. With neither address, HTTP is on ` + defaultListen + `.

SIGHUP loads new rules. SIGTERM finishes the work in flight and exits 0.`,
		Example: `  frisk serve --listen 127.0.0.1:8310
  frisk serve --clamd unix:/run/frisk/clamd.sock --clamd-folder /srv/uploads`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags := cmd.Flags(); flags.Changed("client-timeout") && !flags.Changed("clamd-read-timeout") {
				f.clamdOptions.ReadTimeout = 0
			}
			a.waitForDatabases(cmd.Flags())
			return a.serve(cmd.Context(), &f)
		},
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
	flags.StringSliceVar(&f.clamdIncomplete, "clamd-incomplete", nil, "answer an incomplete scan as `CAUSE=error|found|ok` (repeatable; default error)")
	flags.BoolVar(&f.clamdOptions.Macros, "clamd-macros", false, "answer FOUND for a document with macros, under ClamAV's name")
	flags.Var(settings.Duration(&f.clamdOptions.ReadTimeout), "clamd-read-timeout", "longest silence of a clamd client once it has sent a command")
	flags.Var(settings.Value(&f.selfCheck, "TIME", parseInterval, nil), "self-check", "how often to look for changed rules; 0 for never")
	registerStopTimeout(flags, &f.stopTimeout)
	flags.StringVar(&f.quarantine, "quarantine", "", "keep the bytes and the report of what was refused in `DIR`")
	flags.Var(settings.Size(&f.quarantineSize), "quarantine-size", "most disk space for the quarantine; the oldest entries go first")
	flags.Var(settings.Duration(&f.quarantineAge), "quarantine-age", "longest stay in the quarantine")
	flags.Var(settings.Value(&f.socketMode, "MODE", parseSocketMode,
		func(mode fs.FileMode) string { return fmt.Sprintf("%o", uint32(mode)) }), "socket-mode", "permissions of unix sockets, in octal")
	flags.Var(settings.Count(&f.queue), "max-queue", "most requests in flight: uploading, waiting or being scanned")
	flags.Var(settings.Duration(&f.clientTimeout), "client-timeout", "longest wait for a client's request, and for each 64 KiB of it")
	flags.Var(settings.Choice(&f.logFormat, []string{"text", "json"}), "log-format", "log `FORMAT`: text, json")
	settings.MarkPaths(flags, "token-file", "tls-cert", "tls-key", "clamd-folder", "quarantine")
	return cmd
}

func parseInterval(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	return config.ParseDuration(text)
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
	log := f.logger(a.verbose)
	c := daemon.Config{
		Engine: a.currentEngine, Gate: a.settings.Gate, Queue: f.queue, Log: log,
		ClientTimeout: f.clientTimeout, SelfCheck: f.selfCheck, StopTimeout: f.stopTimeout,
	}
	if f.quarantine != "" {
		var err error
		if c.Quarantine, err = quarantine.Open(f.quarantine, f.quarantineSize, f.quarantineAge); err != nil {
			return fmt.Errorf("--quarantine: %w", err)
		}
	}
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
			fronts, c.Secrets = append(fronts, front), append(c.Secrets, front.secrets...)
		}
	}
	s, err := daemon.Start(ctx, c)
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

// currentEngine leaves the flags with the values that they had at the start.
func (a *app) currentEngine(reread bool) (scan.Config, error) {
	if reread {
		if err := a.settings.LoadConfig(); err != nil {
			return scan.Config{}, err
		}
	}
	c, err := a.settings.Engine()
	c.Renewable = true
	return c, err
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
			s.Reload()
		case <-ctx.Done():
			inFlight, _, _ := s.Load()
			s.Log.Info("stopping", "in_hand", inFlight)
			return serving.Wait()
		}
	}
}
