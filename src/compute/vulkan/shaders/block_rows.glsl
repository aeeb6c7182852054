// As BlockRow in block_index.cpp.
struct BlockRow {
  Address keys;  // a table: for each page of the row's sequence, where its index keys start
  uint candidates;
  uint padding;
};
ARRAY(readonly, BlockRows, BlockRow, 8);
