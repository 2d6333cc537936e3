package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/frisk/frisk/internal/front/clamd"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/front/httpapi"
)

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
	if o.Token, err = httpapi.OpenToken(f.tokenFile); err != nil {
		return nil, err
	}
	if !address.Local() && o.Token == nil {
		return nil, fmt.Errorf("--listen %s: other machines can reach it, so it needs a token; set --token-file or %s, or listen on 127.0.0.1", f.listen, httpapi.TokenVariable)
	}
	front := &frontEnd{name: daemon.HTTP}
	if o.Token != nil {
		front.secrets = append(front.secrets, o.Token.Load)
	}
	if f.tlsCert != "" || f.tlsKey != "" {
		o.Certificate = &httpapi.Certificate{CertFile: f.tlsCert, KeyFile: f.tlsKey}
		front.secrets = append(front.secrets, o.Certificate.Load)
		if err := o.Certificate.Load(); err != nil {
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
	o := f.clamdOptions
	if o.Incomplete, err = clamd.ParseIncomplete(f.clamdIncomplete); err != nil {
		return nil, fmt.Errorf("--clamd-incomplete %w", err)
	}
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
