#include "date_order.hpp"

#include <algorithm>

#include "number_style.hpp"
#include "text.hpp"

namespace tenure::detail::table {

std::optional<DateOrder> find_date_order(const Table& table, const Column& column,
                                         std::optional<DateOrder> given) {
  if (given) return given;
  std::vector orders{DateOrder::dmy, DateOrder::mdy, DateOrder::ymd};
  FirstCell ambiguous;
  table.visit(column.position, [&](std::int64_t row, std::string_view cell) {
    std::array<std::optional<double>, 3> days;
    const auto in = [&](DateOrder order) -> auto& { return days.at(static_cast<int>(order)); };
    for (const DateOrder order : {DateOrder::dmy, DateOrder::mdy, DateOrder::ymd}) {
      in(order) = read_date(cell, order);
    }
    if (std::ranges::count(days, days[0]) == 3) return;
    std::erase_if(orders, [&](DateOrder order) { return !in(order); });
    if (orders.empty()) {
      table.fail_at(row, column.position,
                    "{} has another order of day and month than the dates above it",
                    in_quotes(cell));
    }
    if (in(orders.front()) != in(orders.back())) ambiguous.set_if_first(row, cell);
  });
  if (orders.size() == 1) return orders.front();
  if (!ambiguous || std::ranges::count(orders, column.date_order) > 0) return column.date_order;
  table.fail_at(
      ambiguous.row, column.position,
      "no date shows the order of day, month and year in {}; pass --date-order dmy, mdy or ymd",
      in_quotes(ambiguous.cell));
}

}  // namespace tenure::detail::table
