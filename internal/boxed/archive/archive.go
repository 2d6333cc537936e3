// Package archive is the built-in plugin that unpacks containers. It knows a
// format by its content, unpacks one level a call, and hands the members to the
// host as children. Whatever it cannot hand over is reported as incomplete.
package archive

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"

	"github.com/frisk/frisk/internal/boxed/handover"
	"github.com/frisk/frisk/internal/boxed/image"
	"github.com/frisk/frisk/internal/boxed/unpack"
	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

const version = "1.0.0"

// Plugin returns the archive plugin.
func Plugin() plugin.Plugin {
	u := new(unpacker)
	return plugin.Plugin{Version: version, MaxConcurrentCalls: 1, Init: u.start, Analyze: u.analyze}
}

type unpacker struct{ passwords []string }

func (u *unpacker) start(_ context.Context, p *protocol.InitParams) (*protocol.InitResult, error) {
	list, _ := p.Config[convention.Passwords].([]any)
	for _, item := range list {
		if password, ok := item.(string); ok {
			u.passwords = append(u.passwords, password)
		}
	}
	if p.Config[convention.Passwords] != nil && (list == nil || len(u.passwords) < len(list)) {
		return nil, errors.New("the passwords setting must be a list of words, each in quotes")
	}
	// Spent dictionaries must be collected before they add up to the sandbox's 1 GiB.
	debug.SetMemoryLimit(2 * unpack.MaxWindow)
	// The name tells what to call the content of x.sh.xz.
	return &protocol.InitResult{
		CacheKey: "archive " + version, Extensions: []string{protocol.ExtensionName}, Duties: []protocol.Duty{protocol.DutyOpen},
		NameParts: 1, DependsOn: []string{convention.Libraries},
	}, nil
}

func (u *unpacker) analyze(ctx context.Context, params *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	f, err := os.Open(params.Artifact.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	out := handover.New(params.Options.Limits, info.Size())
	visitor := out.Visitor()
	visitor.Passwords = u.passwords
	found, err := unpack.Walk(ctx, io.NewSectionReader(f, 0, info.Size()), params.Artifact.Name, visitor)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		out.Discard()
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case found == unpack.Plain:
		return nil, &protocol.Error{Code: protocol.CodeUnsupportedContentType, Message: "not an archive", Data: map[string]any{"short_name": true}}
	}
	out.Result.Carrier = found == unpack.Carrier
	out.Result.Images = image.Find(os.TempDir(), out.Result.Children, out.Result.Links, out.Note)
	return out.Finish(), nil
}
