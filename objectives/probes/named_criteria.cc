#include "objectives/probes/named_criteria.h"

namespace visfit {

const std::vector<NamedCriterion>& GetNamedCriteria() {
  static const std::vector<NamedCriterion> kCriteria = {
      {"band_pass", "low_frequency_loss_db >= 1 and high_frequency_loss_db >= 1"},
      {"peak_rises_with_luminance", "peak_shift_octaves >= 0.1"},
      {"dipper", "dip_db >= 1 and handle_slope > 0"},
      {"shallow_handle", "0 < handle_slope < 1"},
      {"orientation_tuned", "orientation_tuning_db >= 3"},
      {"frequency_tuned", "frequency_tuning_db >= 3"},
      {"saturating", "0 <= response_exponent <= 0.9"},
      {"one_stable_state", "stable_states == 1 and oscillations == 0 and unsettled == 0"},
      {"multistable", "stable_states >= 2"},
      {"oscillation", "oscillations >= 1"},
      {"winner_take_all", "winners == 1 and strongest_wins == 1"},
      {"stores_pattern", "pattern_match >= 0.9 and persistence >= 0.2"},
      {"late_joiners_better", "first_rise_z > 3 and second_rise_z > 3"},
      {"late_joiners_sooner", "time_saved_z > 3"},
      {"snapshot_better", "snapshot_gain_z > 3"},
      {"follows_long_side", "pole3.final >= 10 and pole3_tall.final >= 10", "B1"},
      {"runs_along_long_side", "pole3.final >= 35 and pole3_tall.final >= 35", "B1_strict"},
      {"shift_grows_with_aspect",
       "abs(pole1.final) <= 3 and pole2.final - pole1.final >= 2 and pole3.final - pole2.final >= "
       "2",
       "B2"},
      {"teeth_undo_shift", "pole3_toothed.final <= pole3.final / 2", "B3"},
      {"shift_lags", "pole3.final - pole3.early >= 5", "B4"},
      {"type1_unbiased", "diamond1.worst <= 3", "D1"},
      {"type2_starts_biased", "diamond2.early >= 20", "D2"},
      {"type2_recovers", "abs(diamond2.late) <= diamond2.early / 4", "D3"},
      {"faint_more_biased",
       "diamond2_faint.early - diamond2.early >= 1 and diamond2_faint.late - diamond2.late >= 1",
       "D4"},
      {"fast_more_biased",
       "diamond2_fast.early - diamond2_slow.early >= 1 and diamond2_fast.late - diamond2_slow.late "
       ">= 1",
       "D5"},
      {"texture_removes_bias", "abs(diamond2_filled.early) <= abs(diamond2.early) / 4", "D6"},
      {"response_grows_with_size",
       "grating5.response / grating2_5.response >= 1.1 and grating10.response / grating5.response "
       ">= 1.1",
       "G1"},
      {"summation_saturates",
       "grating40.response / grating30.response <= 1.05 and grating40.response / "
       "max(max(max(grating2_5.response, grating5.response), max(grating10.response, "
       "grating20.response)), grating30.response) >= 0.6",
       "G2"},
      {"bar_starts_biased", "bar1.early >= 20", "L1"},
      {"bar_recovers", "abs(bar1.late) <= bar1.early / 4", "L2"},
      {"dashes_reduce_bias", "bar1.early - bar2.early >= 2 and bar2.early - bar4.early >= 2",
       "L3"}};
  return kCriteria;
}

}  // namespace visfit
