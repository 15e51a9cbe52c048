package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

func (c *cli) messageCommands() []*cobra.Command {
	var files []string
	send := command(c, op.SendMessage(), func(ctx context.Context, n *op.Node, in op.SendInput) (err error) {
		if in.Attachments, err = compose(ctx, n, &in.Text, files); err != nil {
			return err
		}
		sent, err := op.SendMessage().Call(ctx, n, in)
		return c.sent(ctx, n, sent, err)
	})
	attachFlag(send, &files)
	send.Long = send.Short + ".\n\nA TEXT of - is read from stdin."
	return []*cobra.Command{
		send,
		list(c, op.ListMessages(), listing[session.Queued]{
			columns: "ID DELIVERY SENT BY TEXT",
			cells: func(q session.Queued) []string {
				return []string{q.ID, string(q.Delivery), when(q.Created), q.By, gist(q.UserMessage)}
			},
			empty: "No messages wait.",
		}),
		view(c, op.EditMessage(), func(q session.Queued) {
			c.out.line(text.Line(text.Dotted("Changed "+q.ID, string(q.Delivery), gist(q.UserMessage))))
		}),
		view(c, op.WithdrawMessage(), func(q session.Queued) { c.out.line(text.Line(text.Dotted("Withdrew "+q.ID, gist(q.UserMessage)))) }),
	}
}

// gist is the start of a message, and the names of its files.
func gist(m session.UserMessage) string {
	return text.Dotted(text.Shorten(text.Line(m.Text), 100), attached(m))
}

func attached(m session.UserMessage) string {
	var names []string
	for _, a := range m.Attachments {
		names = append(names, text.Line(a.Name))
	}
	return either(names == nil, "", "with "+strings.Join(names, ", "))
}

// sent reports input that a session was given, and sees to it that it is taken.
func (c *cli) sent(ctx context.Context, n *op.Node, sent op.Sent, err error) error {
	if err != nil {
		return err
	}
	present(c, sent, func(s op.Sent) {
		c.out.line(text.Line(text.Dotted(string(s.Status), either(s.ID == "", "", "message "+s.ID))))
	})
	if sent.Task != "" && sent.Unattended {
		c.err.line("Nothing runs until: reeve work")
	}
	return c.attend(ctx, n, op.Unattended(sent))
}

func attachFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "attach", nil, "send this `FILE` along; repeatable")
}

// orStdin replaces a dash with what stdin holds.
func orStdin(ctx context.Context, words *string) (err error) {
	if *words == "-" {
		*words, err = readStdin(ctx)
	}
	return err
}

// compose completes the words of a message, and stores the files that go with it.
func compose(ctx context.Context, n *op.Node, words *string, files []string) (attachments []op.Attachment, err error) {
	if len(files) > op.MaxAttachments {
		return nil, hint.Invalidf("a message takes at most %d attachments", op.MaxAttachments)
	}
	for _, path := range files {
		file, err := openFile(path)
		if err != nil {
			return nil, err
		}
		blob, err := op.PutBlob().Call(ctx, n, op.BlobInput{Content: file})
		if _ = file.Close(); err != nil {
			return nil, fmt.Errorf("%s can't be attached: %w", path, err)
		}
		attachments = append(attachments, op.Attachment{Name: filepath.Base(path), Blob: blob.Hash})
	}
	return attachments, orStdin(ctx, words)
}
