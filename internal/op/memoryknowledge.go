package op

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/memory"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// knowledge returns the bases that the caller can search, and what their rules hide in them.
func (m *mind) knowledge(ctx context.Context) (bases []memory.Base, hider memory.Hider, err error) {
	if bases, err = memory.Bases(m.Store.Read(ctx), m.Root); err != nil || len(bases) == 0 {
		return nil, nil, cmp.Or(err, m.enabled())
	}
	policy, _, err := m.policy(ctx, PolicyInput{Session: m.own.ID, Dir: cmp.Or(m.Root, bases[0].Folder)})
	return bases, func(folder string) func(string) bool {
		// A rule's relative path holds from the folder too, which may be outside the workspace.
		inFolder := rules.Policy{Mode: rules.FullMode, Workspace: folder, Home: policy.Home, Rules: policy.Rules}
		inWorkspace, within := policy.Hider(), inFolder.Hider()
		return func(path string) bool {
			return strings.HasPrefix(filepath.Base(path), ".") || inWorkspace(path) || within(path)
		}
	}, cmp.Or(err, m.enabled())
}

// KnowledgeInput says whose bases count.
type KnowledgeInput struct {
	Within
	Paging
}

// ListKnowledge lists the folders that a workspace can search.
func ListKnowledge() Op[KnowledgeInput, Page[memory.Base]] {
	list := func(m *mind, ctx context.Context, in KnowledgeInput) (Page[memory.Base], error) {
		bases, errBases := memory.Bases(m.Store.Read(ctx), m.Root)
		p, err := pageOf(in.Paging, bases, func(b memory.Base) string { return b.Folder })
		return p, cmp.Or(errBases, err)
	}
	return define(withMind(list), Spec{Name: "knowledge list", Summary: "List the folders of the knowledge base", Route: "GET /v1/knowledge", Scope: access.Read})
}

// KnowledgeFolder names a folder of documents.
type KnowledgeFolder struct {
	Folder string `json:"folder" arg:"FOLDER" doc:"a folder of Markdown, text or source files"`
	Within
}

// AddKnowledgeInput is a folder to search from now on.
type AddKnowledgeInput struct {
	KnowledgeFolder
	Everywhere bool `json:"everywhere,omitempty" doc:"for every workspace, and not only this one"`
}

// AddKnowledge indexes a folder. Agents can then read it through a search, wherever it is.
func AddKnowledge() Op[AddKnowledgeInput, Indexed] {
	return define(withMind((*mind).addKnowledge), Spec{
		Name: "knowledge add", Summary: "Index a folder of documents, for people and agents to search", Route: "POST /v1/knowledge", Scope: access.Admin,
	})
}

func (m *mind) addKnowledge(ctx context.Context, in AddKnowledgeInput) (out Indexed, err error) {
	b := memory.Base{Root: m.Root}
	if in.Everywhere {
		b.Root = ""
	}
	if strings.TrimSpace(in.Folder) == "" {
		return out, hint.Invalidf("no folder is given")
	}
	b.Folder, err = folder(cmp.Or(in.Dir, m.Root), in.Folder)
	if err = cmp.Or(err, m.enabled()); err != nil {
		return out, err
	}
	err = m.write(ctx, func(tx *store.Tx) error {
		bases, err := memory.Bases(tx.Reader, m.Root)
		for _, other := range bases {
			if other.Folder != b.Folder && (fspath.Within(b.Folder, other.Folder) || fspath.Within(other.Folder, b.Folder)) {
				return hint.With(hint.Conflict.Refusef("%s overlaps %s, which is in the knowledge base", b.Folder, other.Folder), "Remove that first, with: reeve knowledge remove")
			}
		}
		if len(bases) >= memory.MaxBases {
			return hint.With(hint.TooMany.Refusef("the knowledge base has %d folders, which is the most", len(bases)), "Remove one with: reeve knowledge remove")
		}
		return cmp.Or(err, b.Add(tx))
	})
	if err != nil {
		return out, err
	}
	return m.indexAll(ctx, IndexInput{})
}

// RemoveKnowledge takes a folder out of the index, and leaves its files alone.
func RemoveKnowledge() Op[KnowledgeFolder, memory.Base] {
	return define(withMind((*mind).removeKnowledge), Spec{
		Name: "knowledge remove", Summary: "Take a folder out of the knowledge base", Route: "POST /v1/knowledge/remove", Scope: access.Admin,
	})
}

func (m *mind) removeKnowledge(ctx context.Context, in KnowledgeFolder) (b memory.Base, err error) {
	path := in.Folder
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmp.Or(in.Dir, m.Root), path)
	}
	bases, err := memory.Bases(m.Store.Read(ctx), m.Root)
	i := slices.IndexFunc(bases, func(b memory.Base) bool { return b.Folder == filepath.Clean(path) || b.Folder == fspath.Real(path) })
	if i < 0 {
		return b, cmp.Or(err, hint.With(hint.NotFound.Refusef("%.200q is not in the knowledge base", in.Folder), "List its folders with: reeve knowledge list"))
	}
	x := m.index(ctx)
	return bases[i], cmp.Or(m.write(ctx, bases[i].Remove), x.Drop(ctx, bases[i].Folder), x.Sweep(ctx))
}

// PassagesFound is the passages that match a query, best first.
type PassagesFound memory.Found[memory.Passage]

// SearchKnowledge finds passages, each with its file and lines.
func SearchKnowledge() Op[QueryInput, PassagesFound] {
	return define(withMind((*mind).searchKnowledge), Spec{
		Name: "knowledge search", Summary: "Search the documents of the knowledge base, for passages with their files and lines",
		Route: "GET /v1/knowledge/search", Scope: access.Read,
	})
}

func (m *mind) searchKnowledge(ctx context.Context, in QueryInput) (PassagesFound, error) {
	limit, errInput := in.check()
	bases, hider, err := m.knowledge(ctx)
	if len(bases) == 0 {
		err = cmp.Or(err, hint.With(hint.Conflict.Refusef("there is no knowledge base here"), "A person can make one with: reeve knowledge add FOLDER"))
	}
	if err = cmp.Or(errInput, err); err != nil {
		return PassagesFound{}, err
	}
	found, err := m.index(ctx).Passages(ctx, in.Query, limit, hider, bases...)
	return PassagesFound(found), err
}

// KnowledgeQuestion is a question about the documents.
type KnowledgeQuestion struct {
	Question string `json:"question" arg:"QUESTION" audit:"-" doc:"what you want to know"`
	Strict   bool   `json:"strict,omitempty" doc:"answer only from the documents, as memory.strict does for every question"`
	Within
}

// A KnowledgeAnswer is an answer whose citations are checked.
type KnowledgeAnswer struct {
	ID string `json:"id"`
	memory.Answer
}

// AskKnowledge has a model answer from the passages that a search finds.
func AskKnowledge() Op[KnowledgeQuestion, KnowledgeAnswer] {
	return define(withMind((*mind).askKnowledge), Spec{
		Name: "knowledge ask", Summary: "Answer a question from the knowledge base, with checked citations", Route: "POST /v1/knowledge/answers", Scope: access.Run,
	})
}

func (m *mind) askKnowledge(ctx context.Context, in KnowledgeQuestion) (out KnowledgeAnswer, err error) {
	found, err := m.searchKnowledge(ctx, QueryInput{Query: in.Question, Limit: memory.Consulted})
	if err != nil {
		return out, err
	}
	question := m.keys.masker.Mask(text.Clean(in.Question))
	if out.Answer, err = memory.Reply(ctx, m.thinker(nil), question, in.Strict || m.settings.Memory.Strict, memory.Found[memory.Passage](found)); err != nil {
		return out, err
	}
	meter, err := m.meter(ctx, clerk, nil)
	if err != nil {
		return out, err
	}
	out.ID = meter.Runner.ID
	made(ctx, out.ID)
	return out, meter.Runner.Record(ctx, out.Answer)
}

// AnswerID names an answer.
type AnswerID struct {
	ID string `json:"id" arg:"ID" doc:"the answer's id"`
}

// ShowKnowledgeAnswer reads one again, for nothing.
func ShowKnowledgeAnswer() Op[AnswerID, KnowledgeAnswer] {
	show := func(n *Node, ctx context.Context, in AnswerID) (KnowledgeAnswer, error) {
		answer, seq, err := store.Last[memory.Answer](n.Store.Read(ctx), in.ID)
		if err == nil && seq == 0 {
			err = hint.With(hint.NotFound.Refusef("there is no answer %.40q", in.ID), "Ask again with: reeve knowledge ask QUESTION")
		}
		return KnowledgeAnswer{in.ID, answer}, err
	}
	return define(show, Spec{Name: "knowledge answer", Summary: "Read an earlier answer again", Route: "GET /v1/knowledge/answers/{id}", Scope: access.Read})
}
