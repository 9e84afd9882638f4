package data_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
)

var shop = fstest.MapFS{
	"churn.csv":   {Data: []byte("Age;Plan;Zip;Churn\n31,5;basic;01067;false\nNA;pro;80331;true\n")},
	"reviews.pos": {Data: []byte("a delight\nnever dull\n")},
	"reviews.neg": {Data: []byte("tedious\nfar too long\n")},
}

func ExampleCSV() {
	type Customer struct {
		Age     *float32 `keras:"age"` // nil: missing
		Plan    string   `keras:"plan"`
		Churned bool     `keras:"churn,target"`
	}
	for customer, err := range data.CSV[Customer]("churn.csv", data.CSVOptions{FS: shop}).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(customer.Age != nil, customer.Plan, customer.Churned)
	}
	// Output:
	// true basic false
	// false pro true
}

func ExampleDataset_Schema() {
	rows := data.CSV[data.Example]("churn.csv", data.CSVOptions{FS: shop, Target: "churn"})
	for _, column := range rows.Schema() {
		fmt.Println(column.Name, column.DType, column.Target)
	}
	// Output:
	// Age float32 false
	// Plan string false
	// Zip string false
	// churn bool true
}

func ExampleTextClasses() {
	reviews := data.TextClasses(map[string]string{"good": "reviews.pos", "bad": "reviews.neg"}, data.TextOptions{FS: shop})
	all, err := data.Collect(context.Background(), reviews.Batch(32))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(all.Get("x"), all.Get("y"))
	// Output: string(4,) string(4,)
}
