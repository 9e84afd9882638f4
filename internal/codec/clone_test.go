package codec

import "testing"

type cloneable interface{ cloneMarker() }

type cloneNode struct {
	Size     int
	Shared   *int
	Children []cloneable
	built    bool
}

func (*cloneNode) cloneMarker() {}

func TestCloneCopiesArgumentsAndNestedObjects(t *testing.T) {
	leaf := &cloneNode{Size: 2, built: true}
	root := &cloneNode{Size: 1, Shared: new(7), Children: []cloneable{leaf, leaf, nil}, built: true}
	clone := Clone[cloneable](root).(*cloneNode)
	if clone == root || clone.Size != 1 || clone.Shared != root.Shared || clone.built {
		t.Errorf("the clone of %+v is %+v", root, clone)
	}
	child := clone.Children[0].(*cloneNode)
	if child == leaf || child.Size != 2 || child.built || clone.Children[1] != child || clone.Children[2] != nil {
		t.Errorf("the children became %+v", clone.Children)
	}
	if root.Children[0] != leaf {
		t.Error("the original was changed")
	}
}
