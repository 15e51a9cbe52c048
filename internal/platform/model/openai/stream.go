package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

type event struct {
	Type         string
	OutputIndex  int `json:"output_index"`
	SummaryIndex int `json:"summary_index"`
	Delta        any // a string in the events that are read
	Item         item
	Error        wire.Error
	Response     response
}

type response struct {
	Output            []item
	Error             wire.Error
	IncompleteDetails struct{ Reason string } `json:"incomplete_details"`
	Usage             struct {
		InputTokens  int `json:"input_tokens"`
		OutputTokens int `json:"output_tokens"`
		Details      struct {
			CachedTokens     int `json:"cached_tokens"`
			CacheWriteTokens int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	}
}

type item struct {
	thought
	CallID                 string `json:"call_id"`
	Name, Arguments, Phase string
}

// A thought is as much of an item as goes back, if the item is reasoning.
type thought struct {
	Type             string  `json:"type"`
	ID               string  `json:"id"`
	Summary          []piece `json:"summary"`
	Content          []piece `json:"content,omitempty"`
	EncryptedContent string  `json:"encrypted_content,omitempty"`
}

type piece struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitempty"`
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	r := reader{draft: draft, blocks: map[int]*model.Block{}}
	return p.server.Stream(ctx, "responses", p.request(req), r.read)
}

type reader struct {
	draft  *model.Draft
	blocks map[int]*model.Block
}

func (r *reader) read(data []byte) (last bool, err error) {
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return false, err
	}
	delta, _ := e.Delta.(string)
	switch strings.TrimPrefix(e.Type, "response.") {
	case "output_item.added":
		delete(r.blocks, e.OutputIndex)
		if e.Item.Type == "function_call" {
			b := r.block(e.OutputIndex, model.CallPart)
			b.ID, b.Name = e.Item.CallID, e.Item.Name
		}
	case "output_text.delta", "refusal.delta":
		r.block(e.OutputIndex, model.TextPart).Write(delta)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		r.block(e.OutputIndex, model.ThinkingPart).Write(delta)
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			r.block(e.OutputIndex, model.ThinkingPart).Write("\n\n")
		}
	case "function_call_arguments.delta":
		r.block(e.OutputIndex, model.CallPart).Write(delta)
	case "output_item.done":
		return false, r.settle(e.OutputIndex, e.Item)
	case "completed", "incomplete":
		return true, r.finish(e.Response)
	case "failed":
		return true, cmp.Or(r.finish(e.Response), errors.New("the response failed, with no reason given"))
	case "error":
		return true, wire.Failure(data)
	}
	return false, e.Error.Err()
}

func (r *reader) block(index int, kind model.PartKind) *model.Block {
	if b := r.blocks[index]; b == nil || b.Kind != kind {
		r.blocks[index] = r.draft.Open(kind)
	}
	return r.blocks[index]
}

// settle takes from a finished item whatever its deltas have not brought.
func (r *reader) settle(index int, it item) error {
	var b *model.Block
	whole := it.Arguments
	for _, p := range slices.Concat(it.Content, it.Summary) {
		whole += p.Text + p.Refusal
		if p.Refusal != "" {
			r.draft.Stop = model.StopRefusal
		}
	}
	switch it.Type {
	case "function_call":
		b = r.block(index, model.CallPart)
		b.ID, b.Name = cmp.Or(it.CallID, b.ID), cmp.Or(it.Name, b.Name)
	case "message":
		b = r.block(index, model.TextPart)
		b.Replay = it.Phase
	case "reasoning":
		b = r.block(index, model.ThinkingPart)
		// A bare id would point to something that the server has not stored.
		if it.EncryptedContent != "" || len(it.Content) > 0 {
			it.Summary = append([]piece{}, it.Summary...)
			replay, err := json.Marshal(it.thought)
			if err != nil {
				return err
			}
			b.Replay = string(replay)
		}
	default:
		return nil
	}
	if rest, ok := strings.CutPrefix(whole, b.String()); ok {
		b.Write(rest)
	}
	return nil
}

func (r *reader) finish(resp response) error {
	u := resp.Usage
	r.draft.Usage = model.Usage{
		InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
		CachedTokens: u.Details.CachedTokens, CacheWriteTokens: u.Details.CacheWriteTokens,
	}
	switch resp.IncompleteDetails.Reason {
	case "":
	case "content_filter":
		r.draft.Stop = model.StopRefusal
	default:
		r.draft.Stop = model.StopLength
	}
	// Some gateways send the output here alone.
	if len(r.blocks) == 0 {
		for i, it := range resp.Output {
			if err := r.settle(i, it); err != nil {
				return err
			}
		}
	}
	return resp.Error.Err()
}
