"""Writes applications.xlsx: made-up loan applications, with the faults that real workbooks have."""

import datetime as dt
from pathlib import Path

import numpy as np
import xlsxwriter

N_ROWS = 600
CITIES = ["杭州", "宁波", "南京", "苏州", "成都", "绵阳"]
HOMES = ["自有", "按揭", "租房"]

random = np.random.default_rng(0)


def application(number: int) -> tuple[list[object], list[list[object]]]:
    """A row of the first sheet, and the customer's late payments, some of which come after the application."""
    customer, day = f"{number:05}", dt.date(2024, 1, 1) + dt.timedelta(int(random.integers(365)))
    age, home, carelessness = int(random.integers(21, 66)), int(random.integers(3)), random.normal()
    income = round(random.lognormal(9 + age / 200 - 0.2 * home, 0.35), -2)
    amount = round(random.lognormal(11, 0.5), -3)
    risk = 2.2 * np.log(amount / income / 7) + 0.5 * home + 1.3 * carelessness - 3.4
    defaults = random.random() < 1 / (1 + np.exp(-risk))
    offsets = [*-random.integers(1, 700, random.poisson(np.exp(carelessness - 0.4))), *[60, 90] * int(defaults)]
    late = [[customer, day + dt.timedelta(int(offset)), int(random.integers(2, 40)) * 100] for offset in offsets]

    fault = random.random(6)
    row = [
        customer,
        day if fault[0] > 0.2 else f"{day.year}年{day.month}月{day.day}日",
        str(random.choice(CITIES)) + " " * int(fault[1] < 0.1),
        age if fault[2] > 0.01 else 10 * age,
        HOMES[home] if fault[3] > 0.05 else None,
        income if fault[4] > 0.25 else f"¥{income:,.0f}" if fault[4] > 0.1 else "N/A",
        amount,
        "电话核实" if fault[5] < 0.04 else None,
        "是" if defaults else "否",
    ]
    return row, late


made = [application(number) for number in random.choice(9000, N_ROWS, replace=False)]
rows = [row for row, _ in made]
rows[200:200] = rows[192:200]
header = ["客户编号", "申请日期", "城市", "年龄", "住房", "月收入", "贷款额", "备注", "违约"]
total = ["合计", *[None] * 5, sum(row[6] for row in rows)]
sheets = {
    "申请": [["2024 年贷款申请汇总（虚构数据）"], [], header, *rows, total],
    "逾期": [
        ["客户编号", "日期", "逾期额"],
        *sorted((each for _, late in made for each in late), key=lambda each: each[1]),
    ],
}
with xlsxwriter.Workbook(Path(__file__).with_name("applications.xlsx"), {"default_date_format": "yyyy-mm-dd"}) as book:
    book.set_properties({"created": dt.datetime(2025, 1, 1)})
    for name, lines in sheets.items():
        sheet = book.add_worksheet(name)
        sheet.set_column(0, len(header), 14)
        for position, line in enumerate(lines):
            sheet.write_row(position, 0, line)
