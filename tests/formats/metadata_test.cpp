#include "formats/metadata.h"

#include <limits>

#include "formats/test_files.h"

namespace weir {
namespace {

using testing::ElementsAre;

TEST(Metadata, ScalarsAndArraysServeEveryLayer) {
  Metadata metadata;
  metadata.set("one", 7);
  metadata.set("each", Metadata::Integers{1, 0});
  EXPECT_THAT(metadata.per_layer<int>("one", 2), ElementsAre(7, 7));
  EXPECT_THAT(metadata.per_layer<bool>("each", 2), ElementsAre(true, false));
  EXPECT_THAT(metadata.list<float>("one"), ElementsAre(7));
  EXPECT_THAT(metadata.list<int>("absent"), ElementsAre());
  EXPECT_EQ(metadata.get("absent", 3), 3);
}

TEST(Metadata, ErrorsNameTheFileAndTheKey) {
  Metadata metadata("m.gguf");
  metadata.set("big", int64_t{1} << 31);
  metadata.set("text", "7");
  metadata.set("nan", std::numeric_limits<double>::quiet_NaN());
  metadata.set("each", Metadata::Integers{1, 2});
  EXPECT_EQ(load_error([&] { metadata.get<int>("absent"); }), "m.gguf: absent is missing");
  EXPECT_EQ(load_error([&] { metadata.get<int>("big"); }), "m.gguf: big is out of range: 2147483648");
  EXPECT_EQ(load_error([&] { metadata.get("text", 1); }), "m.gguf: text holds a string, expected an integer");
  EXPECT_EQ(load_error([&] { metadata.get<float>("nan"); }), "m.gguf: nan is out of range: nan");
  EXPECT_EQ(load_error([&] { metadata.list<bool>("each"); }), "m.gguf: each is out of range: 2");
  EXPECT_EQ(load_error([&] { metadata.per_layer<int>("each", 3); }), "m.gguf: each has 2 values for 3 layers");
  EXPECT_EQ(load_error([&] { metadata.strings("text"); }), "m.gguf: text is not an array of strings");
}

TEST(Checkpoint, ChecksShapesAsTensorsAreTaken) {
  Checkpoint checkpoint;
  checkpoint.tensors["w"] = WeightData::from_floats({1, 2}, 1, 2);
  EXPECT_EQ(checkpoint.tensor("w", 1, 2).columns, 2);
  EXPECT_EQ(load_error([&] { checkpoint.tensor("x"); }), "memory: tensor x is missing");
  EXPECT_EQ(load_error([&] { checkpoint.tensor("w", 1, 2, 3); }),
            "memory: tensor w has shape [1, 2], expected [3, 1, 2]");
}

}  // namespace
}  // namespace weir
