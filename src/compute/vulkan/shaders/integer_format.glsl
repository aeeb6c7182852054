// A BlockFormat.
layout(constant_id = 26) const uint kCodeBits = 4;
layout(constant_id = 27) const uint kZero = 0;
layout(constant_id = 28) const uint kBlockUnits = 8;
layout(constant_id = 29) const uint kGroupValues = 32;
layout(constant_id = 30) const uint kGroupScaleBits = 6;
layout(constant_id = 31) const bool kHasMinimum = true;
layout(constant_id = 32) const bool kExponentScale = false;
layout(constant_id = 33) const float kUnit = 1;
layout(constant_id = 34) const bool kFloat8Scales = false;
layout(constant_id = 35) const bool kHasTable = false;
layout(constant_id = 36) const uint kTable0 = 0;
layout(constant_id = 37) const uint kTable1 = 0;
layout(constant_id = 38) const uint kTable2 = 0;
layout(constant_id = 39) const uint kTable3 = 0;
// A CompactLayout.
layout(constant_id = 40) const uint kCompactWords = 0;  // 0 for the wide form
layout(constant_id = 41) const uint kHighBits = 0;
layout(constant_id = 42) const uint kFirstHigh = 0;  // 0 for digits in base three
layout(constant_id = 43) const uint kFirstScale = 0;
layout(constant_id = 44) const uint kFirstSign = 0;
