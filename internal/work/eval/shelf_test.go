package eval

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"reeve/internal/work/study"
)

func TestAStockOfManyBatchesKeepsItsOrderAndARefusedOneLeavesNothing(t *testing.T) {
	var file strings.Builder
	for i := range 7 {
		fmt.Fprintf(&file, `{"instance_id": "i%d", "base_commit": "abcdef0", "problem_statement": "a", "patch": %q}`+"\n", i, strings.Repeat("a", batchSize/3))
	}
	s := Shelf{study.Shelf{Data: t.TempDir(), ID: "e"}}
	if err := s.Stock("f", strings.NewReader(file.String()), []string{"i9"}); !strings.Contains(fmt.Sprint(err), `no instance "i9"`) {
		t.Error(err)
	}
	if err := s.Stock("f", strings.NewReader(file.String()+"7"), nil); !strings.Contains(fmt.Sprint(err), "f:8: this is not an object") {
		t.Error(err)
	} else if _, err := os.Stat(study.Folder(s.Data, s.ID)); err == nil {
		t.Error("the refused file's batches are still there")
	}
	if err := s.Stock("f", strings.NewReader(file.String()), nil); err != nil {
		t.Fatal(err)
	}
	all, err := s.stocked()
	if err != nil || len(all) != 7 {
		t.Fatalf("%d are kept: %v", len(all), err)
	}
	for i, read := range all {
		if in, err := read(t.Context()); err != nil || in.ID != fmt.Sprint("i", i) || len(in.Patch) != batchSize/3 {
			t.Errorf("number %d is %s: %v", i, in.ID, err)
		}
	}
}
