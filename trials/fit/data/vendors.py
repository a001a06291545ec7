"""What shop systems call their columns and return reasons. Another vendor is one more entry in `VENDORS`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vendor:
    """The facts of one system's exports. Headers and reasons match in any letter case.

    Attributes:
        recognised_by: Headers that only its order export has. Without them, `orders` and the rest do not apply.
        orders: Our name -> its header, in the order export. `line_name` holds the garment and its options.
        order_fields: Our names, or its headers, of the columns that are filled on an order's first line alone.
        cancelled: A header -> the values, or `*` for any, of lines that never reached the customer.
        refunded: The same, for lines that cannot count as kept even if no return is listed.
        returns: Our name -> its headers, in the returns export.
        reasons: Our label -> its return reasons.
    """

    name: str
    recognised_by: tuple[str, ...] = ()
    orders: dict[str, str] = field(default_factory=dict)
    order_fields: tuple[str, ...] = ()
    cancelled: dict[str, list[str]] = field(default_factory=dict)
    refunded: dict[str, list[str]] = field(default_factory=dict)
    returns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    reasons: dict[str, tuple[str, ...]] = field(default_factory=dict)


VENDORS = (
    Vendor(
        "Shopify",
        recognised_by=("Name", "Lineitem name"),
        orders={
            "order_id": "Name", "user_id": "Email", "date": "Created at",
            "line_name": "Lineitem name", "sku": "Lineitem sku",
        },
        order_fields=("user_id", "date", "Financial Status", "Cancelled at"),
        cancelled={"Financial Status": ["voided", "expired"], "Cancelled at": ["*"]},
        refunded={"Financial Status": ["refunded"]},
        returns={
            "order_id": ("Order name", "Order", "Name"),
            "sku": ("Lineitem sku", "Variant SKU", "Product variant SKU"),
        },
        reasons={
            "small": ("SIZE_TOO_SMALL", "Size was too small"),
            "large": ("SIZE_TOO_LARGE", "Size was too large"),
            "returned": ("OTHER", "UNKNOWN"),
            "ignore": ("COLOR", "DEFECTIVE", "STYLE", "UNWANTED", "WRONG_ITEM", "NOT_AS_DESCRIBED"),
        },
    ),
    Vendor(
        "Amazon",
        returns={"order_id": ("amazon-order-id",), "sku": ("Merchant SKU",), "reason": ("Return Reason",)},
        reasons={
            "small": ("APPAREL_TOO_SMALL", "AMZ-PG-APP-TOO-SMALL"),
            "large": ("APPAREL_TOO_LARGE", "AMZ-PG-APP-TOO-LARGE"),
            "returned": ("POOR_FIT", "NO_REASON_GIVEN"),
            "ignore": (
                "APPAREL_STYLE", "DAMAGED_BY_CARRIER", "DAMAGED_BY_FC", "EXTRA_ITEM", "FOUND_BETTER_PRICE",
                "MISORDERED", "MISSED_ESTIMATED_DELIVERY", "MISSING_PARTS", "NEVER_ARRIVED", "NOT_COMPATIBLE",
                "ORDERED_WRONG_ITEM", "QUALITY_UNACCEPTABLE", "SWITCHEROO", "UNAUTHORIZED_PURCHASE",
                "UNDELIVERABLE_REFUSED", "UNDELIVERABLE_UNKNOWN", "UNWANTED_ITEM",
            ),
        },
    ),
    Vendor(
        "Loop",
        returns={"order_id": ("order_name",), "item_id": ("product_id",), "reason": ("return_reason",)},
        reasons={
            "small": ("Item was too small",),
            "large": ("Item was too large", "Item was too big"),
            "returned": ("Item didn't fit",),
        },
    ),
)  # fmt: skip
