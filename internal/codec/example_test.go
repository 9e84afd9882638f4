package codec_test

import (
	"fmt"
	"log"

	"github.com/argali-ml/argali/internal/codec"
)

func Example() {
	var pooling struct {
		PoolSize []int  `default:"[2]" min:"1"`
		Padding  string `default:"valid" oneof:"valid same"`
	}
	tree, err := codec.ParseYAML("run.yaml", []byte("pool_size: [3, 2]\npading: same"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(new(codec.Decoder).Decode(tree, &pooling))

	config, err := new(codec.Encoder).Encode(pooling)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", config.JSON())
	// Output:
	// run.yaml:2: unknown key "pading"; did you mean "padding"?
	// {"pool_size":[3,2],"padding":"valid"}
}
