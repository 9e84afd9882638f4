package datasets_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
)

func ExampleDigits() {
	train, held := data.Split(datasets.Digits(), 0.2, data.SplitOptions[data.Example]{Stratify: data.ByColumn("y")})
	fmt.Println(train.Len())
	fmt.Println(held.Len())
	// Output:
	// 1438 true
	// 359 true
}

func ExampleFashionMNIST() {
	train, test, err := datasets.FashionMNIST(context.Background(), datasets.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(train.Shuffle(60_000).Batch(128).Len())
	fmt.Println(test.Batch(512).Len())
}
